#pragma once

#include <span>
#include <vector>

#include "profile/snapshot/snapshot.h"

namespace numatop::findings {

// CPU time that a remedy would move to other CPUs.
struct LoadShift {
    NodeId from = kNoNode, to = kNoNode;
    double seconds = 0;
};

// What findings ask of the machine's nodes.
class Nodes {
public:
    explicit Nodes(const Snapshot& snapshot);

    // The node whose memory is local to this node's CPUs: itself, unless it has none.
    NodeId home(NodeId cpu_node) const;
    std::vector<NodeId> homes_of(const std::vector<CpuId>& cpus) const;

    // The CPUs whose home is this node, and that the process's cpuset allows.
    std::vector<CpuId> cpus_at(NodeId home, const Process& process) const;

    // Distance as a multiple of the local one.
    double distance_factor(NodeId cpu_node, NodeId memory_node) const;

    // No page is free beyond the kernel's reserve.
    bool is_full(NodeId node) const;
    // Counts page cache that nobody maps as room. True where the node's memory is unknown.
    bool has_room(NodeId node, uint64_t bytes) const;
    // Whether the CPUs that would gain work have time for it.
    bool can_absorb(std::span<const LoadShift> shifts) const;

private:
    const Snapshot& snapshot_;
    const os::Topology& topology_;
    std::vector<NodeId> homes_;  // beside topology_.nodes
};

}  // namespace numatop::findings
