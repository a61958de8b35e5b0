#pragma once

#include <absl/container/flat_hash_map.h>

#include "common/os/topology.h"

namespace numatop::os {

// Which node holds a physical address. A kernel without memory hotplug does not say.
class MemoryBlocks {
public:
    MemoryBlocks() = default;
    MemoryBlocks(const Root& root, const Topology& topology);

    // kNoNode where unknown, as for a block that spans two nodes.
    NodeId node_of(PhysicalAddress address) const;

private:
    uint64_t block_bytes_ = 0;
    absl::flat_hash_map<uint64_t, NodeId> nodes_;
};

}  // namespace numatop::os
