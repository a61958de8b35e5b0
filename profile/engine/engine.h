#pragma once

#include <utility>
#include <vector>

#include "profile/collection.h"
#include "profile/engine/attribution.h"
#include "profile/engine/code_builder.h"
#include "profile/engine/object_summary.h"
#include "profile/snapshot/snapshot.h"
#include "profile/source/record_source.h"

namespace numatop {

struct EngineOptions {
    ProcessProbe* probe = nullptr;  // none for a file
    os::Root root;                  // where sym/ finds the files of running processes
    // These and the children they make from now on. With none, whatever the records tell of.
    std::vector<ProcessId> pids;
    Collection collection;
    sym::Architecture architecture = sym::Architecture::x86_64;
    Attribution::Calibration calibration;
    std::string recorded_host;  // of a file that says
    bool wants_data = true;     // else timer samples get no address, and keep their own instruction
};

// Turns records in time order into the processes and code of each interval. It makes no system
// call: it asks its probe about processes, and sym/ about files. One thread uses it.
class Engine final : public RecordSink, public AllocationSink {
public:
    Engine(const EngineOptions& options, const os::Topology& topology);

    void on_sample(const perf::Sample& sample, const SampleMeaning& meaning) override;
    void on_record(const perf::Record& record) override;
    void on_allocation(const perf::Sample& sample, const Allocation& allocation) override;
    void on_allocations_missed(Time until) override { objects_.on_allocations_missed(until); }

    // Every record up to `until` has been delivered.
    void finish_batch(Time until);

    // Call before the last batches of an interval, so that its samples can be confirmed.
    void prepare_to_close();
    // Whether the records have reached all that the probe has shown.
    bool has_caught_up() const { return maps_.is_idle() && pages_.is_idle() && reviewed_.empty(); }

    // Takes what has been gathered since the last call: a snapshot's quality, code, processes and
    // cgroups. A process to which nothing happened is listed only with `lists_idle`. Those
    // `in_full` have their large regions, sampled or not.
    Snapshot close_interval(bool lists_idle, const std::vector<ProcessId>& in_full = {});

    // Whether the interval should be closed early, to bound memory.
    bool is_full() const;

    void follow_chains_of(std::optional<ProcessId> pid) { chains_of_ = pid; }

    // Its pointers are named from DWARF, whatever the collection's detail.
    void name_data_of(std::optional<ProcessId> pid) { data_of_ = pid; }
    bool has_seen_tcmalloc() const { return objects_.has_seen_tcmalloc(); }

    // How much of their stacks the threads that were sampled since the last call had a use for.
    StackLimits take_stack_limits() { return std::exchange(stack_limits_, {}); }
    YoungMemory take_young_memory() { return attribution_.take_young_memory(); }

    void set_topology(const os::Topology& topology) { nodes_ = NodeTable(topology); }

    // Reads the mappings of a live process, whether or not it has been sampled.
    void read_maps(TrackedProcess& process, MapsReader::Need need) { maps_.read(process, need); }

    ProcessTable& processes() { return processes_; }
    sym::ModuleStore& store() { return store_; }
    const NodeTable& nodes() const { return nodes_; }
    const ModuleDirectory& modules() const { return directory_; }
    std::vector<Notice> notices(const Code& code) const;

private:
    bool wants_chains_of(ProcessId pid) const {
        return options_.collection.chains == Chains::all || chains_of_ == pid;
    }
    void attribute(TrackedProcess& process, const perf::Sample& sample,
                   const SampleMeaning& meaning);
    void on_mmap(const perf::Mmap& mmap);
    // Takes in what the probe showed of the process before `time`.
    void catch_up(TrackedProcess& process, Time time);
    // For a process that calls exec or loses its pid: from then on the probe shows its successor.
    void end_program(ProcessId pid, Time time);
    void release_held(TrackedProcess& process);
    void note_urgency(TrackedProcess& process);
    void review_memory(Time until);
    void thin_first_touches();
    void collect_stacks();

    EngineOptions options_;
    sym::ModuleStore store_;
    NodeTable nodes_;
    ProcessTable processes_;
    ChainReader chains_;
    MapsReader maps_;
    PageFinder pages_;
    AccessQueue accesses_;
    ObjectFinder objects_;
    HolderNames holder_names_;
    Attribution attribution_;
    ModuleDirectory directory_;

    std::optional<ProcessId> chains_of_, data_of_;
    std::vector<ProcessKey> reviewed_;  // whose reviews the records have yet to reach
    StackLimits stack_limits_;
    std::set<ProcessKey> urgent_;                 // whose maps should be read after this batch
    std::vector<sym::UnnamedCode> unnamed_code_;  // in the last interval
    Quality quality_;
    bool is_first_interval_ = true;
    uint32_t intervals_since_collection_ = 0;
};

}  // namespace numatop
