#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "amd/gpu/loaded_objects.h"
#include "profile/engine/engine.h"
#include "profile/run/code_details.h"
#include "profile/run/machine_reader.h"
#include "profile/run/placement.h"
#include "profile/run/process_scanner.h"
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

    LiveRun(LiveOptions options, const os::Topology& topology, std::unique_ptr<LiveSource> source);

private:
    bool is_machine_wide() const;
    Status take_records();
    void scan_processes(const Measurement& measurement);
    void schedule(Time length);
    TrackedProcess* focused();
    // The processes worth a look at their pages, each with how fresh that look should be.
    std::vector<std::pair<Process*, Time>> choose_for_placement(Snapshot& snapshot) const;
    void describe_focus(Snapshot& snapshot);
    void record_code_objects(Snapshot& snapshot);

    LiveOptions options_;
    std::unique_ptr<LiveSource> source_;
    Engine engine_;
    MachineReader machine_;
    ProcessScanner scanner_;
    PlacementReader placements_;
    std::map<ProcessKey, gpu::LoadedSummaries> code_objects_;
    Focus focus_;
    std::optional<CacheMonitor> cache_monitor_;  // only while its window is open

    Time run_start_, interval_start_, interval_end_{};
    uint64_t start_ticks_;
    bool lost_records_ = false;
    bool is_ending_ = false;
};

}  // namespace numatop
