#pragma once

#include <functional>

#include "profile/engine/node_table.h"
#include "profile/engine/process_table.h"
#include "profile/snapshot/snapshot.h"

namespace numatop {

// Learns from /proc what the records do not tell.
class ProcessScanner {
public:
    // Whether a process that no record has told of belongs in the table.
    using Admits = std::function<bool(ProcessId)>;

    ProcessScanner(os::Root root, ProcessTable& processes, const NodeTable& nodes)
        : root_(std::move(root)), processes_(processes), nodes_(nodes) {}

    // Adds the processes that the table lacks and ends those that are gone.
    void scan(const Admits& admits);

    // Gives the CPU time that the last scan found to the processes without samples. With
    // `to_sampled`, the others get it too: their samples lack the time in the kernel.
    void add_cpu_time(Snapshot& snapshot, bool to_sampled);
    // The same account, for each thread of one process without samples.
    void add_thread_cpu_time(Process& process);
    // Adds the threads that `process` lacks because they were not sampled.
    void add_idle_threads(Process& process);

    // Reads the cgroup and affinity of active processes that lack them or, with `max_age`, whose
    // reading is older. Each call does a bounded share of that work.
    void read_facts(std::optional<Time> max_age);

private:
    void read_facts_of(TrackedProcess& process);
    void check(TrackedProcess& process);

    os::Root root_;
    ProcessTable& processes_;
    const NodeTable& nodes_;
    std::map<ProcessKey, NodeSeconds> used_;  // between the last two scans
    std::optional<os::CgroupReader> cgroups_;
    Time cgroups_made_at_{};
};

}  // namespace numatop
