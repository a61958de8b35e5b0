#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

// A node's meminfo, in bytes.
struct NodeMemory {
    std::optional<uint64_t> total, free, active, inactive, dirty, writeback, mapped, file_pages;
    // Two parts of file_pages: tmpfs and shared memory, and the cache that the kernel can drop.
    std::optional<uint64_t> shmem, evictable;
    bool operator==(const NodeMemory&) const = default;
};

// The hugetlb pages of one size that are set aside on a node.
struct HugePagePool {
    uint64_t page_bytes = 0;
    uint64_t free_bytes = 0;  // not promised to a mapping either
    bool operator==(const HugePagePool&) const = default;
};

// How fast a node's memory is said to be.
struct NodeSpeed {
    // From its nearest CPUs, by the firmware's HMAT.
    std::optional<uint64_t> read_latency_ns, read_megabytes_per_second;
    std::optional<int> tier;  // the kernel's; a higher one is slower
    bool operator==(const NodeSpeed&) const = default;
};

// Counters of a node's numastat, in pages.
struct NodeCounters {
    std::optional<uint64_t> allocated_as_asked;  // numa_hit
    std::optional<uint64_t> spilled_in;          // numa_miss: meant for another node, placed here
    std::optional<uint64_t> spilled_out;         // numa_foreign: meant for here, placed elsewhere
    bool operator==(const NodeCounters&) const = default;
};

// Counters of /proc/vmstat.
struct SystemCounters {
    std::optional<uint64_t> hint_faults, hint_faults_local, pages_migrated;  // AutoNUMA
    std::optional<uint64_t> direct_reclaimed_pages, background_reclaimed_pages, swapped_out_pages;
    std::optional<uint64_t> zone_reclaim_failures, allocation_stalls;
    bool operator==(const SystemCounters&) const = default;
};

// The bits of MemorySettings::numa_balancing.
constexpr int kBalancesNodes = 1, kPromotesFromSlowTiers = 2;

struct MemorySettings {
    std::optional<int> numa_balancing, zone_reclaim_mode;
    bool operator==(const MemorySettings&) const = default;
};

NodeMemory read_node_memory(const Root& root, NodeId node);
std::vector<HugePagePool> read_huge_page_pools(const Root& root, NodeId node);
NodeSpeed read_node_speed(const Root& root, NodeId node);
NodeCounters read_node_counters(const Root& root, NodeId node);
SystemCounters read_system_counters(const Root& root);
MemorySettings read_memory_settings(const Root& root);

// Field by field. A difference needs both sides; a sum takes whichever are there.
NodeCounters operator-(const NodeCounters& later, const NodeCounters& earlier);
NodeCounters operator+(const NodeCounters& left, const NodeCounters& right);
SystemCounters operator-(const SystemCounters& later, const SystemCounters& earlier);
SystemCounters operator+(const SystemCounters& left, const SystemCounters& right);

}  // namespace numatop::os
