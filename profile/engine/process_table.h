#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <set>
#include <vector>

#include "common/os/root.h"
#include "common/perf/record.h"
#include "profile/engine/tracked_process.h"

namespace numatop {

// Which processes are followed, and where to learn of them.
struct Scope {
    bool live = true;  // else nothing is read from /proc
    os::Root root;
    // These and the children they make from now on. With none, whatever the records tell of.
    std::vector<ProcessId> pids;
};

// The processes and threads in scope, and their mappings, as of the last record.
class ProcessTable {
public:
    ProcessTable(Scope scope, sym::ModuleStore& store);

    const Scope& scope() const { return scope_; }

    // The program that now has this pid. One that ran before we attached is added; null if it is
    // out of scope.
    TrackedProcess* follow(ProcessId pid);
    TrackedProcess* find(ProcessId pid) const;
    TrackedProcess* find(ProcessKey key) const;
    TrackedProcess& add(ProcessId pid);

    TrackedThread& thread_of(TrackedProcess& process, ThreadId tid) const;
    ProcessMemory& memory_of(TrackedProcess& process);
    void map(TrackedProcess& process, const os::MemoryMapping& mapping, bool predates_attach);
    // Most processes of a fork storm exit unsampled, so their mappings can wait until memory_of()
    // or, if they still run then, retire().
    void defer_mapping(TrackedProcess& process, const os::MemoryMapping& mapping);
    void apply_listing(TrackedProcess& process);

    void on_fork(const perf::Fork& fork);
    void on_comm(const perf::Comm& comm);
    void on_exit(const perf::Exit& exit);

    void end(TrackedProcess& process, Time time);

    // Frees what has ended, apart from the figures that the interval still needs.
    void retire(Time now);
    // Frees those too, once the interval is closed.
    void forget_retired() { retired_.clear(); }

    size_t retired_count() const { return retired_.size(); }
    bool any_running() const;

    template <typename Visit>
    void for_each(Visit visit) const {
        for (const auto& [pid, process] : current_) visit(*process);
        for (const auto& process : retired_) visit(*process);
    }

private:
    void on_exec(TrackedProcess& old, const perf::Comm& comm);
    void end_those_gone(Time time);
    void displace(ProcessId pid, Time time);
    void set_aside(std::unique_ptr<TrackedProcess> process);

    Scope scope_;
    sym::ModuleStore& store_;
    absl::flat_hash_map<ProcessId, std::unique_ptr<TrackedProcess>> current_;
    std::vector<std::unique_ptr<TrackedProcess>> retired_;
    std::deque<std::pair<ProcessKey, Time>> ending_;
    std::set<ProcessKey> leaderless_;
    std::vector<ProcessKey> deferring_;
    uint32_t last_generation_ = 0;
    uint64_t last_epoch_ = 0;
};

}  // namespace numatop
