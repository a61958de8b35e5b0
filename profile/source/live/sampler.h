#pragma once

#include <map>

#include "profile/source/live/event_set.h"
#include "profile/source/live/survey.h"
#include "profile/source/live/targets.h"

namespace numatop::live {

// Keeps events open on the right CPUs, threads or cgroup as these come and go, and yields their
// records. Which events those are is the caller's choice.
//
// Forks and mappings have rings of their own, so that stacks never crowd them out, and so that the
// sampling events can be replaced without missing any.
class Sampler {
public:
    using SampleUse = std::function<void(const perf::Sample&, SampleRole, double weight)>;
    using RecordUse = std::function<void(const perf::Record&)>;

    // The survey must have a permission.
    static Result<std::unique_ptr<Sampler>> open(
        perf::Kernel& kernel, const SamplingOptions& options, const Survey& survey,
        const std::vector<CpuId>& cpus, const std::string& cgroup_directory, const Wakeup& ready);

    // Replaces the sampling events. Their rate will stay at or under `highest_rate`.
    Status sample(EventSpecs specs, double rate, double highest_rate);
    void set_rate(double rate);
    // As the kernel limits it.
    double highest_frequency() const { return highest_frequency_; }

    void set_delay(std::optional<Time> delay) { reader_.set_delay(delay); }
    void flush() { reader_.flush(); }
    void limit_stacks(StackLimits limits) { reader_.limit_stacks(std::move(limits)); }
    // Yields the time up to which all has been delivered.
    Time deliver(const SampleUse& use_sample, const RecordUse& use_record);

    // Follows CPUs and tasks. To be called about once a second.
    void look_around();

    // Why some CPUs, threads or faults are not sampled.
    std::vector<Notice> gap_notices() const;
    bool spares_cpus() const { return !spared_.empty(); }

private:
    Sampler(perf::Kernel& kernel, const SamplingOptions& options, const Survey& survey,
            std::vector<CpuId> cpus, const std::string& cgroup_directory, const Wakeup& ready);

    Result<std::unique_ptr<EventSet>> open_set(EventSpecs specs, size_t ring_bytes, double rate,
                                               Tracks tracks = Tracks::nothing);
    Status open_tracking();
    // For the events of every CPU, when those of some threads will not do.
    void track_all_mappings();
    void add_threads(std::initializer_list<EventSet*> sets, const std::vector<ThreadId>& threads);
    std::vector<EventSet*> sets() const;
    bool kernel_filters_cgroup(const SamplingOptions& options, const Survey& survey) const;
    void follow_cpus();
    void follow_threads();
    bool admits(const perf::Record& record);

    perf::Kernel& kernel_;
    os::Root root_;
    Permission permission_;
    std::vector<CpuId> cpus_;
    // Those of nohz_full, and those of them on which nothing runs that was asked for by name.
    std::vector<CpuId> isolated_, spared_;
    bool target_called_exec_ = false;
    bool may_burst_, has_burst_ = false;
    double highest_frequency_;
    Targets targets_;
    bool named_targets_;
    UniqueFd cgroup_;             // where the kernel filters by it
    bool filter_by_pid_ = false;  // where it cannot

    RingReader reader_;
    std::unique_ptr<EventSet> tracking_, sampling_;
    // Of the named targets alone, so that other processes do not pay for each mmap. Null where
    // `tracking_` has them.
    std::unique_ptr<EventSet> mappings_;
    // With a cgroup, `tracking_` tells only of the BPF programs that its own processes load.
    std::unique_ptr<EventSet> kernel_code_;
    bool maps_every_cpu_ = false;
    bool is_blind_ = false;  // mappings may have gone untold since the last batch
    double rate_ = 0, opened_rate_ = 0;
    bool has_sampled_ = false;
    Time delivered_{}, latest_{};

    absl::flat_hash_set<ThreadId> refused_threads_;
    std::optional<Error> thread_refusal_, cpu_refusal_;
};

}  // namespace numatop::live
