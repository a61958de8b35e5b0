#pragma once

#include <optional>
#include <vector>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

// Firmware states distances relative to this one, from a node to itself.
constexpr int kLocalDistance = 10;

struct Node {
    NodeId id{};
    std::vector<CpuId> cpus;  // online ones; a CPU that several nodes claim goes to the first
    std::optional<uint64_t> memory_bytes;
    std::vector<int> distances;  // to each of Topology::nodes, in order; empty where unknown
    std::optional<int> socket;   // where all its CPUs are in one

    bool has_memory() const { return memory_bytes != 0; }
    bool operator==(const Node&) const = default;
};

// How a CPU's node stands to a page's node.
enum class Locality : uint8_t {
    local,  // its own node or, where that has no memory, the nearest that has
    same_socket,
    other_socket,
    cpuless,  // memory without CPUs: CXL, HBM, persistent memory
};

// The sizes in which memory is cached and mapped, each a power of two. The defaults are x86's.
struct MemoryUnits {
    uint64_t line_bytes = 64, page_bytes = 4096, huge_page_bytes = 2 << 20;

    bool is_plausible() const;
    // How many bytes each bit stands for in a 64-bit map of a line.
    uint64_t bytes_per_line_bit() const { return (line_bytes + 63) / 64; }
    bool operator==(const MemoryUnits&) const = default;
};

struct Topology {
    std::vector<Node> nodes;                         // by ascending id
    std::optional<uint64_t> last_level_cache_bytes;  // of one cache
    std::vector<std::vector<CpuId>> cache_domains;   // the CPUs that share each such cache
    bool virtualized = false;
    MemoryUnits units;

    // These search. Code that asks for every sample keeps a table of the answers.
    const Node* find(NodeId id) const;
    NodeId node_of(CpuId cpu) const;  // kNoNode where unknown
    std::optional<int> distance(NodeId from, NodeId to) const;
    Locality locality(NodeId cpu_node, NodeId memory_node) const;

    bool operator==(const Topology&) const = default;
};

// A kernel built without NUMA reads as one node.
Result<Topology> read_topology(const Root& root);

}  // namespace numatop::os
