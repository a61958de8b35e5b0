#pragma once

#include <map>
#include <random>
#include <vector>

#include "common/os/memory_maps.h"
#include "profile/snapshot/region.h"

// Estimates of where a process's pages are, in which a page that it maps several times counts once.
namespace numatop {

using MappingList = std::vector<const os::MemoryMapping*>;

// Those that map the same part of some object as another does, such as the views of ZGC's heap.
MappingList find_aliases(const std::vector<os::MemoryMapping>& mappings);

struct ProbedBytes {
    std::map<NodeId, uint64_t> nodes;
    uint32_t probed_pages = 0;  // as in Residency
};

// Shares out the `resident_bytes` that the kernel counts for `mappings`. Absent if no probe hits.
std::optional<ProbedBytes> probe_residency(ThreadId task, const MappingList& mappings,
                                           const MappingList& aliases, uint64_t resident_bytes,
                                           std::mt19937_64& random);

}  // namespace numatop
