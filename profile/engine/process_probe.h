#pragma once

#include <span>
#include <vector>

#include "common/os/memory_maps.h"
#include "common/os/open_files.h"
#include "common/os/process_status.h"

namespace numatop {

// The engine's only view of running processes. It shows the present, which the records reach only
// later. A file has none, and a test has its own.
class ProcessProbe {
public:
    virtual ~ProcessProbe() = default;

    // On the clock of the records.
    virtual Time now() = 0;
    // Empty for a process that is gone, and for a kernel thread.
    virtual std::vector<os::MemoryMapping> mappings(ProcessId pid) = 0;
    // Whether one mapping of a file has just these bounds. It costs the same however many there
    // are.
    virtual bool maps_a_file_at(ProcessId pid, AddressRange range) = 0;
    // Of the process, or of one of its threads.
    virtual std::optional<os::TaskStat> stat(ProcessId pid, std::optional<ThreadId> thread) = 0;
    // kNoNode where there is no page. An error has the errno as its code.
    virtual Result<std::vector<NodeId>> page_nodes(ThreadId task,
                                                   std::span<const VirtualAddress> addresses) = 0;
    // Says how many bytes there were.
    virtual size_t read(ThreadId task, VirtualAddress from, std::span<std::byte> into) = 0;
    virtual std::optional<os::OpenFile> open_file(ThreadId /*task*/, int /*descriptor*/) {
        return {};
    }
};

}  // namespace numatop
