#include "sym/types/flow_graph.h"

#include <algorithm>

namespace numatop::sym::types {
namespace {

using Flow = Operation::Flow;

bool has_target(const Operation& operation) {
    return operation.flow == Flow::branch || operation.flow == Flow::jump;
}

}  // namespace

FlowGraph::FlowGraph(std::vector<Operation> operations, LinkAddress entry,
                     const std::function<bool(const Operation&)>& returns)
    : operations_(std::move(operations)) {
    std::vector<bool> falls_through(operations_.size());
    for (size_t index = 0; index + 1 < operations_.size(); ++index) {
        const Operation& it = operations_[index];
        falls_through[index] = it.address + it.size == operations_[index + 1].address &&
                               it.flow != Flow::jump && it.flow != Flow::computed_jump &&
                               it.flow != Flow::stop && (it.flow != Flow::call || returns(it));
    }
    cut_blocks(falls_through);
    link_blocks(falls_through, entry);
}

void FlowGraph::cut_blocks(const std::vector<bool>& falls_through) {
    std::vector<bool> is_target(operations_.size());
    for (const Operation& operation : operations_) {
        const auto target = has_target(operation) ? operation_at(operation.target) : std::nullopt;
        if (target) is_target[*target] = true;
    }
    for (uint32_t index = 0; index < operations_.size(); ++index) {
        if (index == 0 || is_target[index] || !falls_through[index - 1] ||
            operations_[index - 1].flow == Flow::branch) {
            blocks_.push_back({.first = index, .is_jumped_to = is_target[index]});
        }
        blocks_.back().end = index + 1;
    }
    const auto count = static_cast<uint32_t>(operations_.size());
    blocks_.push_back({count, count});
}

void FlowGraph::link_blocks(const std::vector<bool>& falls_through, LinkAddress entry) {
    const auto tables = static_cast<uint32_t>(blocks_.size() - 1);
    for (uint32_t index = 0; index < tables; ++index) {
        const Block& block = blocks_[index];
        const Operation& last = operations_[block.end - 1];
        const auto own = std::span(operations_).subspan(block.first, block.end - block.first);
        const bool is_reached =
            block.is_jumped_to || !block.predecessors.empty() || own[0].address == entry;
        if (!is_reached &&
            std::ranges::count(own, Flow::padding, &Operation::flow) == std::ssize(own)) {
            continue;
        }
        if (falls_through[block.end - 1]) blocks_[index + 1].predecessors.push_back(index);
        if (last.flow == Flow::computed_jump) blocks_[tables].predecessors.push_back(index);
        if (const auto target = has_target(last) ? operation_at(last.target) : std::nullopt) {
            blocks_[block_of(*target)].predecessors.push_back(index);
        }
    }
    // Code that nothing else leads to is a case of a switch or, without one, a landing pad.
    blocks_[tables].is_entered = blocks_[tables].predecessors.empty();
    for (Block& block : std::span(blocks_).first(tables)) {
        block.is_entered = operations_[block.first].address == entry;
        if (!block.is_entered && block.predecessors.empty()) block.predecessors = {tables};
    }
}

std::optional<uint32_t> FlowGraph::operation_at(LinkAddress address) const {
    const auto it = std::ranges::lower_bound(operations_, address, {}, &Operation::address);
    if (it == operations_.end() || it->address != address) return std::nullopt;
    return it - operations_.begin();
}

uint32_t FlowGraph::block_of(uint32_t operation) const {
    return std::ranges::upper_bound(blocks_, operation, {}, &Block::first) - blocks_.begin() - 1;
}

size_t FlowGraph::memory_bytes() const {
    return operations_.capacity() * sizeof(Operation) + blocks_.capacity() * 2 * sizeof(Block);
}

}  // namespace numatop::sym::types
