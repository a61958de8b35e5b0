#include "common/os/memory_blocks.h"

#include "common/base/text.h"

namespace numatop::os {

MemoryBlocks::MemoryBlocks(const Root& root, const Topology& topology)
    : block_bytes_(
          parse_hex(root.read_line("sys/devices/system/memory/block_size_bytes").value_or(""))
              .value_or(0)) {
    if (block_bytes_ == 0) return;
    for (const Node& node : topology.nodes) {
        const std::string folder = fmt::format("sys/devices/system/node/node{}", raw(node.id));
        for (const int block : root.list_numbered(folder, "memory")) {
            const auto [it, is_new] = nodes_.emplace(block, node.id);
            if (!is_new) it->second = kNoNode;
        }
    }
}

NodeId MemoryBlocks::node_of(PhysicalAddress address) const {
    if (nodes_.empty()) return kNoNode;
    const auto it = nodes_.find(raw(address) / block_bytes_);
    return it == nodes_.end() ? kNoNode : it->second;
}

}  // namespace numatop::os
