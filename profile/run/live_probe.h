#pragma once

#include "common/base/log.h"
#include "common/os/process_memory.h"
#include "common/os/process_pages.h"
#include "profile/engine/process_probe.h"

namespace numatop {

// This machine's processes. A test may override where their pages are.
class LiveProbe : public ProcessProbe {
public:
    explicit LiveProbe(os::Root root) : root_(std::move(root)) {}

    Time now() override { return monotonic_now(); }

    std::vector<os::MemoryMapping> mappings(ProcessId pid) override {
        auto read = os::read_memory_maps(root_, pid);
        if (!read) log_problem("{}", read.error().message);
        return std::move(read).value_or(std::vector<os::MemoryMapping>{});
    }
    bool maps_a_file_at(ProcessId pid, AddressRange range) override {
        return root_
            .read_link(fmt::format("proc/{}/map_files/{:x}-{:x}", raw(pid), raw(range.start),
                                   raw(range.end)))
            .has_value();
    }
    std::optional<os::TaskStat> stat(ProcessId pid, std::optional<ThreadId> thread) override {
        return thread ? os::read_thread_stat(root_, pid, *thread)
                      : os::read_process_stat(root_, pid);
    }
    Result<std::vector<NodeId>> page_nodes(ThreadId task,
                                           std::span<const VirtualAddress> addresses) override {
        return os::query_page_nodes(task, addresses);
    }
    size_t read(ThreadId task, VirtualAddress from, std::span<std::byte> into) override {
        return os::read_process_memory(ProcessId{raw(task)}, from, into).value_or(0);
    }
    std::optional<os::OpenFile> open_file(ThreadId task, int descriptor) override {
        return os::describe_open_file(root_, task, descriptor);
    }

private:
    os::Root root_;
};

}  // namespace numatop
