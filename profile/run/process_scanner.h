#pragma once

#include <functional>

#include "profile/engine/node_table.h"
#include "profile/engine/process_table.h"

namespace numatop {

// Learns from /proc what the records do not tell.
class ProcessScanner {
public:
    // Whether a process that no record has told of belongs in the table.
    using Admits = std::function<bool(ProcessId)>;

    ProcessScanner(ProcessTable& processes, const NodeTable& nodes)
        : processes_(processes), nodes_(nodes) {}

    // Which processes get their CPU time from the kernel's own account.
    enum class Charge : uint8_t { none, unsampled, all };

    // Adds the processes that the table lacks and ends those that are gone.
    void scan(const Admits& admits, Charge charge);

    // The same account, for each thread of one process.
    void take_thread_cpu_time(TrackedProcess& process);

    // Reads the cgroup and affinity of active processes that lack them or, with `max_age`, whose
    // reading is older. Each call does a bounded share of that work.
    void read_facts(std::optional<Time> max_age);

private:
    void read_facts_of(TrackedProcess& process);
    void check(TrackedProcess& process, Charge charge);

    ProcessTable& processes_;
    const NodeTable& nodes_;
    std::optional<os::CgroupReader> cgroups_;
    Time cgroups_made_at_{};
};

// Adds the threads that `process` lacks because they were not sampled.
void add_idle_threads(ProcessTable& processes, TrackedProcess& tracked, Process& process);

}  // namespace numatop
