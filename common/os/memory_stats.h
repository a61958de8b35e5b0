#pragma once

#include <cstdint>
#include <optional>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

// A node's meminfo, in bytes.
struct NodeMemory {
    std::optional<uint64_t> total, free, active, inactive, dirty, writeback, mapped, file_pages;
    bool operator==(const NodeMemory&) const = default;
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

struct MemorySettings {
    std::optional<int> numa_balancing, zone_reclaim_mode;
    bool operator==(const MemorySettings&) const = default;
};

NodeMemory read_node_memory(const Root& root, NodeId node);
NodeCounters read_node_counters(const Root& root, NodeId node);
SystemCounters read_system_counters(const Root& root);
MemorySettings read_memory_settings(const Root& root);

// Field by field. A difference needs both sides; a sum takes whichever are there.
NodeCounters operator-(const NodeCounters& later, const NodeCounters& earlier);
NodeCounters operator+(const NodeCounters& left, const NodeCounters& right);
SystemCounters operator-(const SystemCounters& later, const SystemCounters& earlier);
SystemCounters operator+(const SystemCounters& left, const SystemCounters& right);

}  // namespace numatop::os
