#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/os/root.h"

// Which nodes hold a process's pages.
namespace numatop::os {

// The node of each address now, or kNoNode where no page shows. Nothing is moved or faulted in,
// and the target's mmap lock is held for 16 pages at a time. Any thread of the process will do.
Result<std::vector<NodeId>> query_page_nodes(ThreadId task,
                                             std::span<const VirtualAddress> addresses);

// One line of /proc/PID/numa_maps.
struct MappingPlacement {
    VirtualAddress start{};
    std::string policy;
    std::optional<uint64_t> page_bytes;
    std::map<NodeId, uint64_t> node_bytes;
};

std::vector<MappingPlacement> parse_numa_maps(std::string_view text);

// The kernel walks every page table of the process for this, and its mmap calls wait meanwhile.
Result<std::vector<MappingPlacement>> read_numa_maps(const Root& root, ProcessId pid);

// The policy of the lowest mapping, for which the kernel walks that mapping alone.
Result<std::string> read_first_policy(const Root& root, ProcessId pid);

}  // namespace numatop::os
