#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

// /proc/PID/stat, or a thread's.
struct TaskStat {
    std::string comm;
    ProcessId parent{};
    bool zombie = false;
    bool runnable = false;  // on a CPU, or waiting for one
    uint32_t threads = 0;
    double cpu_seconds = 0;
    uint64_t start_ticks = 0;  // with the pid, its identity
    CpuId last_cpu{};

    // A leader that has exited stays a zombie while its other threads run.
    bool has_exited() const { return zombie && threads <= 1; }
};

std::optional<TaskStat> parse_task_stat(std::string_view text);
std::optional<TaskStat> read_process_stat(const Root& root, ProcessId pid);
std::optional<TaskStat> read_thread_stat(const Root& root, ProcessId pid, ThreadId tid);

// /proc/PID/status or, once the main thread has exited, that of a thread that lives.
struct ProcessStatus {
    ProcessId thread_group{};
    ProcessId task{};  // the id of that thread, which /proc and system calls take for the process
    std::vector<CpuId> allowed_cpus;
    std::vector<NodeId> allowed_nodes;
    uint64_t resident_bytes = 0;  // hugetlbfs pages included
    std::optional<uint64_t> page_table_bytes;
};

Result<ProcessStatus> read_process_status(const Root& root, ProcessId pid);

std::vector<ProcessId> list_processes(const Root& root);
std::vector<ThreadId> list_threads(const Root& root, ProcessId pid);

}  // namespace numatop::os
