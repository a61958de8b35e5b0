#pragma once

#include <vector>

#include "common/os/topology.h"
#include "profile/snapshot/tally.h"

namespace numatop {

// The topology's answers that every sample needs, as arrays.
class NodeTable {
public:
    NodeTable() = default;
    explicit NodeTable(const os::Topology& topology);

    // On a machine of one node, the node of every CPU and page; else kNoNode.
    NodeId only_node() const { return only_node_; }

    const os::MemoryUnits& units() const { return units_; }

    NodeId node_of(std::optional<CpuId> cpu) const {
        const auto index = static_cast<size_t>(raw(cpu.value_or(CpuId{-1})));
        return index < cpu_nodes_.size() && cpu_nodes_[index] != kNoNode ? cpu_nodes_[index]
                                                                         : only_node_;
    }

    // Local, one kind of remote, or unknown where either node is.
    Outcome outcome(NodeId cpu_node, NodeId memory_node) const {
        const auto row = static_cast<size_t>(raw(cpu_node));
        const auto column = static_cast<size_t>(raw(memory_node));
        return row < width_ && column < width_ ? outcomes_[row * width_ + column]
                                               : Outcome::unknown;
    }

private:
    os::MemoryUnits units_;
    NodeId only_node_ = kNoNode;
    std::vector<NodeId> cpu_nodes_;
    size_t width_ = 0;
    std::vector<Outcome> outcomes_;
};

}  // namespace numatop
