#include "sym/types/slice.h"

#include "sym/types/limits.h"

namespace numatop::sym::types {
namespace {

constexpr size_t kMaxNodesPerQuestion = 1 << 14;

std::vector<Operation> operations_in(const ModuleCode& module, std::vector<dwarf::CodeRange> code) {
    std::ranges::sort(code, {}, &dwarf::CodeRange::start);
    std::vector<Operation> operations;
    uint64_t bytes = 0;
    LinkAddress end{};
    for (const dwarf::CodeRange range : code) {
        if (range.start < end || range.size() > kMaxTracedCodeBytes - bytes) return {};
        bytes += range.size();
        end = range.end;
        module.instructions->decode(range.start, module.read(range).bytes(), operations);
    }
    return operations;
}

bool never_returns(dwarf::DebugInfo& info, EntryPlace function) {
    for (size_t step = 0; step < dwarf::kMaxReferenceChain && function; ++step) {
        const dwarf::DataEntry entry = read_entry(function);
        if (entry.never_returns) return true;
        function = info.follow(function, entry.origin);
    }
    return false;
}

void keep_innermost(std::vector<const FunctionFacts::Row*>& rows) {
    constexpr ptrdiff_t kMaxRows = 64;
    if (std::ssize(rows) > kMaxRows) rows = {rows.end() - kMaxRows, rows.end()};
}

const Assignment* assignment_to(const Operation& operation, Register reg) {
    const auto it = std::ranges::find(operation.assignments, reg, &Assignment::to);
    return it == operation.assignments.end() ? nullptr : &*it;
}

}  // namespace

Slice::Slice(ModuleData& module, const EntryPlace& function)
    : module_(module),
      facts_(module.info, function, module.code.instructions->registers.stack_pointer),
      flow_(operations_in(module.code, facts_.code),
            facts_.code.empty() ? LinkAddress{} : facts_.code[0].start, [&](const Operation& call) {
                const auto callee = facts_.callees.find(call.address + call.size);
                return callee == facts_.callees.end() ||
                       !never_returns(module.info, callee->second);
            }) {}

Slice::NodeId Slice::add(const Sum& sum, uint32_t operation) {
    const NodeId id = address_node(sum, operation);
    steps_ = 0;
    // The nearest nodes come first, so what is given up on is far away.
    for (; !unfinished_.empty(); unfinished_.pop_front()) {
        const auto& [next, find_inputs] = unfinished_.front();
        if (steps_ > kMaxStepsPerQuestion || nodes_.size() - id > kMaxNodesPerQuestion) {
            nodes_[next] = {};
        } else {
            find_inputs(nodes_[next]);
        }
    }
    return id;
}

// Inputs are found later, and not by recursion: the way back may be thousands of blocks long.
Slice::NodeId Slice::make(Node node, std::function<void(Node&)> find_inputs) {
    const auto id = static_cast<NodeId>(nodes_.size());
    nodes_.push_back(std::move(node));
    if (find_inputs) unfinished_.emplace_back(id, std::move(find_inputs));
    return id;
}

Recovery Slice::call_frame_at(uint32_t operation) {
    const auto [it, is_new] = call_frames_.try_emplace(operation);
    if (is_new) it->second = module_.code.call_frame_at(flow_.operation(operation).address);
    return it->second;
}

bool Slice::is_frame_register(Register reg, uint32_t operation) {
    const UnwindRegisters& registers = module_.code.instructions->registers;
    return reg == registers.stack_pointer ||
           (reg == registers.frame_pointer && call_frame_at(operation).base == reg);
}

std::optional<int64_t> Slice::distance_into(const FunctionFacts::Row& row, const Sum& sum,
                                            uint32_t operation) {
    const int64_t distance = wrapping_difference(sum.constant, row.storage.offset);
    if (row.storage.base == dwarf::Storage::Base::reg) {
        return row.storage.reg == sum.base ? std::optional(distance) : std::nullopt;
    }
    if (!is_frame_register(sum.base, operation)) return std::nullopt;
    const Recovery frame = call_frame_at(operation);
    if (frame.kind != Recovery::Kind::sum || frame.base != sum.base) return std::nullopt;
    return wrapping_difference(distance, frame.offset);
}

Slice::NodeId Slice::sum_node(const Sum& sum, uint32_t operation, bool is_narrow) {
    return make({Node::Kind::sum, is_narrow, operation, sum}, [this](Node& node) {
        const auto input = [&](Register reg) {
            const bool is_opaque = reg == kNoRegister || is_frame_register(reg, node.operation);
            return is_opaque ? kUnknown : held_before({reg}, node.operation);
        };
        node.inputs = {input(node.sum.base), input(node.sum.index)};
        if (node.sum.base == kNoRegister) return;
        const LinkAddress pc = flow_.operation(node.operation).address;
        steps_ += facts_.in_memory.size();
        // Only the variables that start nearest can hold it, so the types of no others are read.
        int64_t nearest = INT64_MAX;
        for (const FunctionFacts::Row& row : facts_.in_memory) {
            const auto distance =
                row.code.contains(pc) ? distance_into(row, node.sum, node.operation) : std::nullopt;
            if (!distance || *distance < 0 || *distance > nearest) continue;
            if (std::exchange(nearest, *distance) != *distance) node.rows.clear();
            node.rows.push_back(&row);
        }
        keep_innermost(node.rows);
    });
}

Slice::NodeId Slice::address_node(const Sum& sum, uint32_t operation) {
    const NodeId id = sum_node(sum, operation);
    nodes_[id].is_address = true;
    return id;
}

Slice::NodeId Slice::load_node(const Sum& address, uint32_t operation) {
    return make({Node::Kind::load, false, operation, address}, [this](Node& node) {
        node.inputs = {address_node(node.sum, node.operation)};
        if (node.sum.index == kNoRegister && is_frame_register(node.sum.base, node.operation)) {
            node.inputs.push_back(held_before({node.sum.base, node.sum.constant}, node.operation));
        }
    });
}

Slice::NodeId Slice::assigned(uint32_t operation, Register reg) {
    const Assignment* assignment = assignment_to(flow_.operation(operation), reg);
    NodeId& id = assigned_[{operation, reg}];
    if (id != kUnknown) return id;
    if (assignment == nullptr) return id = make({});
    const Sum& of = assignment->of;
    const auto from_both = [this, of, operation](Node& node) {
        node.inputs = {held_before({of.base}, operation), held_before({of.index}, operation)};
    };
    switch (assignment->kind) {
        using enum Assignment::Kind;
    case sum: return id = sum_node(of, operation);
    case narrow_sum: return id = sum_node(of, operation, true);
    case load: return id = load_node(of, operation);
    case plus_load:
        return id = make({Node::Kind::sum, false, operation, {reg, reg}}, [this, of](Node& node) {
                   node.inputs = {held_before({node.sum.base}, node.operation),
                                  load_node(of, node.operation)};
               });
    case either: return id = make({Node::Kind::merge}, from_both);
    case product: return id = make({Node::Kind::product}, from_both);
    case plus_product:
        return id = make({Node::Kind::sum, false, operation, {assignment->addend, of.index}},
                         [this, from_both](Node& node) {
                             node.inputs = {held_before({node.sum.base}, node.operation),
                                            make({Node::Kind::product}, from_both)};
                         });
    case multiple: return id = make({.kind = Node::Kind::multiple, .sum = of});
    case result: return id = make({.kind = Node::Kind::result, .operation = operation});
    }
    return kUnknown;
}

// Nothing where the operation leaves the slot alone. `holder` then names it as it was before.
std::optional<Slice::NodeId> Slice::stored_by(uint32_t operation, Holder& holder) {
    const Operation& it = flow_.operation(operation);
    if ((it.written >> holder.reg & 1) != 0) {
        const Assignment* move = assignment_to(it, holder.reg);
        if (move == nullptr || move->kind != Assignment::Kind::sum || move->of.base != holder.reg ||
            move->of.index != kNoRegister) {
            return kUnknown;
        }
        holder.slot = wrapping_sum(*holder.slot, move->of.constant);
    }
    for (const Assignment& other : it.assignments) {
        // Once its address is taken, anything may write it.
        if (other.kind == Assignment::Kind::sum && other.to != holder.reg &&
            other.of.base == holder.reg && other.of.constant == holder.slot) {
            return kUnknown;
        }
    }
    for (const Access& access : it.accesses) {
        const int64_t distance = wrapping_difference(*holder.slot, access.address.constant);
        if (!access.is_store || access.address.base != holder.reg || distance >= access.width ||
            distance <= -static_cast<int64_t>(kPointerBytes)) {
            continue;
        }
        const bool is_copy =
            distance == 0 && access.address.index == kNoRegister && access.stored != kNoRegister;
        return is_copy ? sum_node({access.stored}, operation) : kUnknown;
    }
    return std::nullopt;
}

Slice::NodeId Slice::held_before(Holder holder, uint32_t operation) {
    return held_in(holder, flow_.block_of(operation), operation, true);
}

// What it holds once the operations of a block before `end` have run.
Slice::NodeId Slice::held_in(Holder holder, uint32_t block, uint32_t end, bool includes_end) {
    uint32_t first = end;
    std::optional<NodeId> source;
    for (; first > flow_.block(block).first; --first) {
        if (holder.slot) {
            source = stored_by(first - 1, holder);
        } else if ((flow_.operation(first - 1).written >> holder.reg & 1) != 0) {
            source = assigned(first - 1, holder.reg);
        }
        if (source) break;
    }
    steps_ += end - first;
    if (steps_ > kMaxStepsPerQuestion) return kUnknown;
    if (!source) source = held_on_entry(holder, block);
    if (holder.slot || (first == end && !includes_end)) return *source;
    return described(*source, holder.reg, first, includes_end ? end : end - 1);
}

Slice::NodeId Slice::held_on_entry(Holder holder, uint32_t block) {
    NodeId& id = on_entry_[{block, holder.reg, holder.slot}];
    if (id != kUnknown) return id;
    if (flow_.block(block).is_entered) return id = make({});
    return id = make({Node::Kind::merge}, [this, holder, block](Node& node) {
               for (const uint32_t before : flow_.block(block).predecessors) {
                   node.inputs.push_back(held_in(holder, before, flow_.block(before).end, false));
               }
           });
}

// The register holds one value from before operation `first` until before `last`.
Slice::NodeId Slice::described(NodeId input, Register reg, uint32_t first, uint32_t last) {
    const LinkAddress from = flow_.operation(first).address, to = flow_.operation(last).address;
    const FlowGraph::Block& block = flow_.block(flow_.block_of(first));
    // A moment at a label may lie on either side of it.
    const bool starts_at_label = block.first == first && block.is_jumped_to;
    Node node{.kind = Node::Kind::described, .operation = last, .inputs = {input}};
    steps_ += facts_.in_register[reg].size();
    for (const FunctionFacts::Row& row : facts_.in_register[reg]) {
        const bool is_moment = row.code.start == row.code.end;
        if (row.code.start <= to &&
            (row.code.end > from || (is_moment && row.code.end == from && !starts_at_label))) {
            node.rows.push_back(&row);
        }
    }
    keep_innermost(node.rows);
    return node.rows.empty() ? input : make(std::move(node));
}

Slice::Multiple Slice::as_multiple(NodeId id, size_t depth) const {
    constexpr size_t kMaxDepth = 8;
    const Node& node = nodes_[id];
    if (depth == kMaxDepth) return {id};
    if (node.kind == Node::Kind::described ||
        (node.kind == Node::Kind::merge && node.inputs.size() == 1)) {
        return as_multiple(node.inputs[0], depth + 1);
    }
    if (node.kind != Node::Kind::sum || node.sum.is_link_address) return {id};
    Multiple total{.factor = 0, .constant = node.sum.constant};
    for (const bool is_index : {false, true}) {
        if ((is_index ? node.sum.index : node.sum.base) == kNoRegister) continue;
        const Multiple term = as_multiple(node.inputs[is_index ? 1 : 0], depth + 1);
        if (term.of == kUnknown || (total.of != kUnknown && total.of != term.of)) return {id};
        const int64_t scale = is_index ? node.sum.scale : 1;
        total = {term.of, wrapping_sum(total.factor, wrapping_product(term.factor, scale)),
                 wrapping_sum(total.constant, wrapping_product(term.constant, scale))};
    }
    return total.of == kUnknown ? Multiple{id} : total;
}

size_t Slice::memory_bytes() const {
    constexpr size_t kOtherBytesPerNode = 96;
    return facts_.memory_bytes() + flow_.memory_bytes() +
           nodes_.size() * (sizeof(Node) + kOtherBytesPerNode);
}

}  // namespace numatop::sym::types
