#pragma once

#include <utility>
#include <vector>

#include "profile/collection.h"
#include "profile/engine/attribution.h"
#include "profile/engine/code_builder.h"
#include "profile/snapshot/snapshot.h"
#include "profile/source/record_source.h"

namespace numatop {

struct EngineOptions {
    Scope scope;
    Collection collection;
    sym::Architecture architecture = sym::Architecture::x86_64;
};

// Turns records in time order into the processes and code of each interval. One thread uses it.
class Engine final : public RecordSink {
public:
    Engine(const EngineOptions& options, const os::Topology& topology);

    void on_sample(const perf::Sample& sample, const SampleMeaning& meaning) override;
    void expect(const perf::Sample& sample, const SampleMeaning& meaning) override {
        chains_.expect(sample, meaning.chain);
    }
    void on_record(const perf::Record& record) override;

    // Every record up to `until` has been delivered.
    void finish_batch(Time until);

    // Takes what has been gathered since the last call: a snapshot's quality, code, processes and
    // cgroups. A process to which nothing happened is listed only with `lists_idle`.
    Snapshot close_interval(bool lists_idle);

    // Whether samples wait for records to catch up with the first listing of their process.
    bool holds_samples() const { return !awaiting_listing_.empty(); }

    // Whether the interval should be closed early, to bound memory.
    bool is_full() const;

    void follow_chains_of(std::optional<ProcessId> pid) { chains_of_ = pid; }

    // How much of their stacks the threads that were sampled since the last call had a use for.
    StackLimits take_stack_limits() { return std::exchange(stack_limits_, {}); }

    void set_topology(const os::Topology& topology) { accesses_.set_topology(topology); }

    // Reads the mappings of a live process now, whether or not it has been sampled.
    void request_listing(TrackedProcess& process);

    ProcessTable& processes() { return processes_; }
    const NodeTable& nodes() const { return accesses_.nodes(); }
    const ModuleDirectory& modules() const { return directory_; }
    std::vector<Notice> notices(const Code& code) const;

private:
    bool wants_chains_of(ProcessId pid) const {
        return options_.collection.chains == Chains::all || chains_of_ == pid;
    }
    void attribute(TrackedProcess& process, const perf::Sample& sample,
                   const SampleMeaning& meaning);
    void on_mmap(const perf::Mmap& mmap);
    // Applies the process's listing if records have caught up with it.
    void catch_up(TrackedProcess& process, Time time);
    // For a process about to exec or lose its pid, of which the listing may show the successor.
    void abandon_listing(ProcessId pid, Time time);
    void release_held(TrackedProcess& process);
    void thin_first_touches();
    void collect_stacks();

    EngineOptions options_;
    sym::ModuleStore store_;
    ProcessTable processes_;
    ChainReader chains_;
    AccessQueue accesses_;
    Attribution attribution_;
    ModuleDirectory directory_;

    std::optional<ProcessId> chains_of_;
    StackLimits stack_limits_;
    std::vector<ProcessKey> awaiting_listing_;
    Quality quality_;
    bool is_first_interval_ = true;
    uint32_t intervals_since_collection_ = 0;
};

}  // namespace numatop
