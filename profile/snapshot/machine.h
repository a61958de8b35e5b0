#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "amd/gpu/inventory.h"
#include "common/os/memory_stats.h"
#include "common/os/pci_devices.h"
#include "common/os/topology.h"
#include "profile/snapshot/process.h"

namespace numatop {

struct NodeState {
    NodeId id{};
    // Of all its CPUs, in the interval.
    std::optional<double> busy_seconds;
    os::NodeMemory memory;                          // at the end of the interval
    os::NodeCounters counters;                      // in the interval
    std::vector<double> cpu_busy_seconds;           // beside os::Node::cpus; empty where unknown
    std::vector<os::HugePagePool> huge_page_pools;  // those with free pages
    os::NodeSpeed speed;
    bool operator==(const NodeState&) const = default;
};

// Bytes that crossed a memory controller or a link in the interval. The hardware counts by socket
// or die, so one figure may cover several nodes.
struct Traffic {
    enum class Kind : uint8_t { memory, link, other };
    Kind kind = Kind::memory;
    uint32_t link = 0;  // which one, for Kind::link
    std::vector<NodeId> nodes;
    uint64_t bytes = 0;
    bool operator==(const Traffic&) const = default;
};

// resctrl's figures for the process or thread being looked at.
struct CacheUse {
    ProcessKey process;
    std::optional<ThreadId> thread;
    std::optional<uint64_t> occupancy_bytes;
    std::optional<uint64_t> total_bytes, local_bytes;  // in the interval
    std::string problem;                               // why there are none
    bool operator==(const CacheUse&) const = default;
};

// How long a load that misses every cache takes, from one node's CPUs to another's memory.
struct NodeLatency {
    enum class Origin : uint8_t { measured, firmware, distances, other };
    NodeId from{}, to{};
    double ns = 0;
    Origin origin = Origin::measured;
    bool operator==(const NodeLatency&) const = default;
};

struct Machine {
    os::Topology topology;
    std::vector<NodeState> nodes;  // beside topology.nodes; empty for a perf.data file
    os::MemorySettings settings;
    os::SystemCounters counters;  // in the interval
    std::vector<Traffic> traffic;
    std::optional<CacheUse> cache_use;
    std::vector<gpu::Agent> gpus;
    std::vector<os::PciDevice> devices;
    std::string host_name, kernel_release;  // empty where unknown
    std::vector<NodeLatency> latencies;     // by ascending pair; empty where none is known
    bool operator==(const Machine&) const = default;
};

// Nothing in it is measured where the snapshot has no state for that node.
inline const NodeState& state_of(const Machine& machine, NodeId node) {
    static const NodeState kUnmeasured;
    const auto it = std::ranges::find(machine.nodes, node, &NodeState::id);
    return it == machine.nodes.end() ? kUnmeasured : *it;
}

std::optional<double> latency_ns(const Machine& machine, NodeId from, NodeId to);

// Whether remote memory was measured, and is nowhere slower than local memory.
bool nodes_equally_fast(const Machine& machine);

}  // namespace numatop
