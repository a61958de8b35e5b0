#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "profile/engine/engine.h"
#include "profile/run/code_details.h"
#include "profile/run/counter_check.h"
#include "profile/run/live_probe.h"
#include "profile/run/machine_reader.h"
#include "profile/run/process_details.h"
#include "profile/run/process_scanner.h"
#include "profile/source/allocation_watch.h"
#include "profile/source/cache_monitor.h"
#include "profile/source/live_source.h"

namespace numatop {

struct LiveOptions {
    SamplingOptions sampling;
    Time first_interval{}, interval{};
    std::optional<Time> time_limit;

    // The one pid is a COMMAND that has yet to exec.
    bool awaits_exec = false;
    // Asked whenever `alarm` is raised: whether the run should end now.
    std::function<bool()> should_stop;
    const Wakeup* alarm = nullptr;
};

// Sampling this machine, interval after interval. One thread uses it.
class LiveRun {
public:
    static Result<std::unique_ptr<LiveRun>> open(LiveOptions options, perf::Kernel& kernel);

    // Takes in records until the interval is over, which it then says, or `interruption` is raised.
    Result<bool> advance(const Wakeup* interruption = nullptr);

    void shorten_interval(Time length);

    // Ends the interval now. The snapshot has the details of the focus, and no findings yet.
    Result<Snapshot> close_interval();

    // The time is up, the targets are gone, or we were told to stop: one interval remains to close.
    bool is_ending() const { return is_ending_; }
    bool targets_are_gone();

    // Changes the focus, and adds its details to the last snapshot.
    Status look_at(const Focus& focus, Snapshot* last);

    LiveRun(LiveOptions options, const os::Topology& topology, std::unique_ptr<LiveSource> source,
            std::unique_ptr<ProcessProbe> probe);

private:
    bool is_machine_wide() const;
    bool records_fall_short() const;
    bool is_time_to_end(Time now) const;
    // Once stacks are sampled, and from then on.
    void watch_allocations();
    Status take_records();
    // Until the records have reached all that the engine has looked at.
    Status catch_up();
    void scan_processes();
    void schedule(Time length);
    TrackedProcess* focused();
    std::vector<ProcessId> looked_at();
    // Adds to a finished snapshot what /proc, /sys and the processes' files say.
    Status annotate(Snapshot& snapshot);
    Process* in_focus(Snapshot& snapshot);
    void add_cpu_time(Snapshot& snapshot);
    void describe_focus(Snapshot& snapshot);

    LiveOptions options_;
    std::unique_ptr<LiveSource> source_;
    std::unique_ptr<ProcessProbe> probe_;
    Engine engine_;
    MachineReader machine_;
    ProcessScanner scanner_;
    ProcessDetails details_;
    std::unique_ptr<AllocationWatch> allocations_;
    CounterCheck counter_check_;
    Focus focus_;
    std::optional<CacheMonitor> cache_monitor_;  // only while its window is open

    Time run_start_, interval_start_, interval_end_{}, facts_read_at_{};
    uint64_t start_ticks_;
    bool lost_records_ = false;
    bool is_ending_ = false;
};

}  // namespace numatop
