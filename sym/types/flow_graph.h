#pragma once

#include <functional>
#include <optional>

#include "sym/types/machine_code.h"

namespace numatop::sym::types {

// The basic blocks of one function, and which may run before which.
class FlowGraph {
public:
    struct Block {
        uint32_t first = 0, end = 0;  // operations
        std::vector<uint32_t> predecessors;
        bool is_entered = false;  // from outside, with nothing known
        bool is_jumped_to = false;
    };

    // `operations` are in the order of their addresses.
    FlowGraph(std::vector<Operation> operations, LinkAddress entry,
              const std::function<bool(const Operation& call)>& returns);

    const Operation& operation(uint32_t index) const { return operations_[index]; }
    std::optional<uint32_t> operation_at(LinkAddress address) const;
    const Block& block(uint32_t index) const { return blocks_[index]; }
    uint32_t block_of(uint32_t operation) const;

    size_t memory_bytes() const;

private:
    void cut_blocks(const std::vector<bool>& falls_through);
    void link_blocks(const std::vector<bool>& falls_through, LinkAddress entry);

    std::vector<Operation> operations_;
    // The last is empty. It stands for the tables that computed jumps go through.
    std::vector<Block> blocks_;
};

}  // namespace numatop::sym::types
