#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <set>
#include <vector>

#include "common/perf/record.h"
#include "profile/engine/process_probe.h"
#include "profile/engine/tracked_process.h"

namespace numatop {

// The processes and threads in scope, and their mappings, as of the last record.
class ProcessTable {
public:
    // It follows `pids` and the children they make from now on; with none, every process.
    ProcessTable(ProcessProbe* probe, sym::ModuleStore& store, const std::vector<ProcessId>& pids);

    // The program that now has this pid. One that ran before we attached is added; null if it is
    // out of scope.
    TrackedProcess* follow(ProcessId pid);
    // The same for a sample, which may come after its process's exit record.
    TrackedProcess* follow_sample(ProcessId pid, Time time);
    TrackedProcess* find(ProcessId pid) const;
    TrackedProcess* find(ProcessKey key) const;
    TrackedProcess& add(ProcessId pid);

    TrackedThread& thread_of(TrackedProcess& process, ThreadId tid) const;
    MappingTracker& mappings_of(TrackedProcess& process);

    void on_fork(const perf::Fork& fork);
    void on_comm(const perf::Comm& comm);
    void on_exit(const perf::Exit& exit);
    // Records may be missing from now until then. One may have given an old pid to a new process.
    void on_loss(Time until) {
        lost_until_ = until;
        departed_.clear();
    }
    Time lost_until() const { return lost_until_; }
    bool has_missed_records(const TrackedProcess& process) const {
        return process.complete_since < lost_until_;
    }

    void end(TrackedProcess& process, Time time);

    // Frees what has ended, apart from the figures that the interval still needs.
    void retire(Time now);
    // Frees those too, once the interval is closed.
    void forget_retired() { retired_.clear(); }

    size_t retired_count() const { return retired_.size(); }
    bool any_running() const;

    // In the same order in every run.
    std::vector<TrackedProcess*> all() const;

private:
    void on_exec(TrackedProcess& old, const perf::Comm& comm);
    void end_those_gone(Time time);
    void displace(ProcessId pid, Time time);
    void set_aside(std::unique_ptr<TrackedProcess> process);

    // What is kept of a process that has exited, in case a sample of it comes later still.
    struct Departed {
        ProcessKey key;
        std::string comm;
        Time at{};
    };

    ProcessProbe* probe_;
    MappingTracker::Context context_;
    bool follows_all_;
    absl::flat_hash_map<ProcessId, std::unique_ptr<TrackedProcess>> current_;
    std::vector<std::unique_ptr<TrackedProcess>> retired_;
    std::deque<std::pair<ProcessKey, Time>> ending_;
    std::set<ProcessKey> leaderless_;
    absl::flat_hash_map<ProcessId, Departed> departed_;
    Time departed_swept_at_{}, lost_until_{};
    uint32_t last_generation_ = 0;
};

}  // namespace numatop
