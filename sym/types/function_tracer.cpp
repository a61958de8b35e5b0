#include "sym/types/function_tracer.h"

#include <ranges>

#include "sym/types/limits.h"

namespace numatop::sym::types {
namespace {

using Holds = dwarf::Storage::Holds;
using NodeKind = Slice::Node::Kind;

// What a word inside an object points to.
std::optional<View> pointee_at(TypeTable& types, const Type& type, uint64_t offset) {
    const View holder{&type, Progression::exactly(static_cast<int64_t>(offset)),
                      View::Extent::variable};
    const auto field = find_field(types, holder, kPointerBytes);
    return field ? view_through(types, *field) : std::nullopt;
}

}  // namespace

std::vector<FunctionTracer::Question> FunctionTracer::ask(LinkAddress instruction) {
    const auto operation = slice_.flow().operation_at(instruction);
    if (!operation) return {};
    std::vector<Question> questions;
    for (const Access& access : slice_.flow().operation(*operation).accesses) {
        if (!access.is_implied)
            questions.push_back({slice_.add(access.address, *operation), access.width});
    }
    solve();
    return questions;
}

void FunctionTracer::solve() {
    constexpr size_t kMaxVisitsPerNode = 64;
    const size_t first = known_.size(), count = slice_.size() - first;
    known_.resize(slice_.size(), Knowledge::unreached());
    std::vector<absl::InlinedVector<NodeId, 2>> users(count);
    std::deque<NodeId> waiting;
    std::vector<bool> is_waiting(count, true);
    for (NodeId id = first; id < slice_.size(); ++id) {
        waiting.push_front(id);
        for (const NodeId input : slice_[id].inputs) {
            if (input >= first) users[input - first].push_back(id);
        }
        const NodeId root = slice_[id].kind == NodeKind::sum ? slice_.as_multiple(id).of : id;
        if (root != id && root >= first) users[root - first].push_back(id);
    }
    module_.types.members_searched = 0;
    for (size_t visits = 0; !waiting.empty(); waiting.pop_front()) {
        if (++visits > kMaxVisitsPerNode * count ||
            module_.types.members_searched > kMaxStepsPerQuestion) {
            std::ranges::fill(std::span(known_).subspan(first), Knowledge{});
            return;
        }
        const NodeId id = waiting.front();
        is_waiting[id - first] = false;
        Knowledge now = evaluate(id);
        if (slice_[id].kind == NodeKind::merge) now = common_to(module_.types, known_[id], now);
        if (now == known_[id]) continue;
        known_[id] = std::move(now);
        for (const NodeId user : users[id - first]) {
            if (!is_waiting[user - first]) waiting.push_back(user);
            is_waiting[user - first] = true;
        }
    }
}

Knowledge FunctionTracer::evaluate(NodeId id) {
    const Slice::Node& node = slice_[id];
    if (node.kind == NodeKind::merge) {
        Knowledge common = Knowledge::unreached();
        for (const NodeId input : node.inputs)
            common = common_to(module_.types, common, known_[input]);
        for (View& view : common.views) view.is_current = false;
        return common;
    }
    for (const NodeId input : node.inputs) {
        if (!known_[input].is_reached) return Knowledge::unreached();
    }
    switch (node.kind) {
    case NodeKind::described: return evaluate_described(node);
    case NodeKind::sum: return evaluate_sum(id);
    case NodeKind::load: return evaluate_load(node);
    case NodeKind::multiple: return Knowledge{} * node.sum.scale;
    case NodeKind::product: {
        Knowledge product;
        for (const NodeId input : node.inputs) {
            const Progression factor =
                known_[input].is_pointer() ? Progression{} : known_[input].number;
            product =
                product * static_cast<int64_t>(std::gcd(magnitude(factor.first), factor.stride));
        }
        return product;
    }
    case NodeKind::result: {
        const Operation& call = slice_.flow().operation(node.operation);
        const auto callee = slice_.facts().callees.find(call.address + call.size);
        if (callee == slice_.facts().callees.end()) return {};
        const Type& type = module_.types.of_variable(callee->second);
        if (type.kind != Type::Kind::pointer) return {};
        return {.views = {View{&module_.types.pointee_of(type)}}};
    }
    default: return {};
    }
}

const Type& FunctionTracer::type_of(const Row& row) {
    const auto [it, is_new] = variable_types_.try_emplace(row.variable);
    if (is_new)
        it->second = &module_.types.of_variable(slice_.facts().variables[row.variable].entry);
    return *it->second;
}

std::optional<View> FunctionTracer::view_in_register(const Row& row) {
    std::optional<View> view;
    if (row.storage.holds == Holds::value) {
        view = pointee_at(module_.types, type_of(row), row.storage.piece_start);
    } else if (row.storage.piece_size == 0 && type_of(row).kind != Type::Kind::pointer) {
        view = View{.type = &type_of(row), .extent = View::Extent::variable};
    }
    if (!view || row.storage.offset == 0) return view;
    view->offset = Progression::exactly(row.storage.offset) * -1;
    // Most likely it points to a member of what the register points to.
    if (view->type->is_scalar()) view->extent = View::Extent::variable;
    return view;
}

std::optional<View> FunctionTracer::view_in_memory(const Row& row, const Slice::Node& sum) {
    if (row.storage.holds != Holds::address) return std::nullopt;
    const uint64_t distance = slice_.distance_into(row, sum.sum, sum.operation).value_or(0);
    const uint64_t size = row.storage.piece_size != 0 ? row.storage.piece_size : type_of(row).size;
    if (distance >= size) return std::nullopt;
    return View{&type_of(row),
                Progression::exactly(static_cast<int64_t>(row.storage.piece_start + distance)),
                View::Extent::variable, true};
}

Knowledge FunctionTracer::evaluate_described(const Slice::Node& node) {
    const Knowledge& before = known_[node.inputs[0]];
    // GCC finds a null pointer in any register that holds 0, and LLVM an iterator in its index.
    if (before.is_count) return before;
    Knowledge now{.is_link_address = before.is_link_address, .number = before.number};
    const LinkAddress pc = slice_.flow().operation(node.operation).address;
    for (const bool is_current : {true, false}) {
        // Inner scopes come later.
        for (const Row* row : std::views::reverse(node.rows)) {
            if ((row->code.contains(pc) || row->code.start == pc) != is_current) continue;
            auto view = view_in_register(*row);
            if (!view) continue;
            view->is_current = is_current;
            now.add(*view);
        }
    }
    for (View view : before.views) {
        view.is_current = false;
        now.add(view);
    }
    return now;
}

Knowledge FunctionTracer::constant(int64_t value, bool is_link_address) const {
    Knowledge known = Knowledge::constant(value);
    known.is_link_address = is_link_address || module_.code.is_fixed_address(LinkAddress(value));
    known.is_count = !known.is_link_address;
    return known;
}

Knowledge FunctionTracer::evaluate_sum(NodeId id) {
    const Slice::Node& node = slice_[id];
    const Sum& sum = node.sum;
    const bool has_base = sum.base != kNoRegister, has_index = sum.index != kNoRegister;
    const Knowledge base = has_base ? known_[node.inputs[0]] : Knowledge::constant(0);
    const Knowledge term = has_index ? known_[node.inputs[1]] : Knowledge::constant(0);
    if (sum.scale < 0 && term.is_pointer()) return {};  // the distance between two pointers
    if (has_base && has_index && !base.is_pointer() && !term.is_pointer()) {
        if (const Slice::Multiple multiple = slice_.as_multiple(id); multiple.of != id) {
            return known_[multiple.of] * multiple.factor + constant(multiple.constant, false);
        }
    }
    const Knowledge index = term * sum.scale;
    Knowledge total = base + (constant(sum.constant, sum.is_link_address) + index);
    if (node.is_narrow) return total.views.empty() ? total : Knowledge{};
    for (const Row* row : node.rows) {
        auto view = view_in_memory(*row, node);
        if (!view || index.is_pointer()) continue;
        view->offset = view->offset + index.number;
        total.add(*view);
    }
    return total;
}

bool FunctionTracer::is_address_kept_at(const Row& row, const Slice::Node& sum) {
    return row.storage.holds == Holds::address_of_address && sum.sum.index == kNoRegister &&
           row.storage.piece_size == 0 && slice_.distance_into(row, sum.sum, sum.operation) == 0;
}

Knowledge FunctionTracer::evaluate_load(const Slice::Node& node) {
    const Knowledge& address = known_[node.inputs[0]];
    if (address.is_constant() && magnitude(address.number.first) < 4096)
        return Knowledge::unreached();  // through a null pointer
    Knowledge loaded;
    if (const auto field = field_of(address, kPointerBytes)) {
        if (const auto view = view_through(module_.types, *field)) loaded.add(*view);
    }
    const Slice::Node& sum = slice_[node.inputs[0]];
    for (const Row* row : sum.rows) {
        if (is_address_kept_at(*row, sum))
            loaded.add({.type = &type_of(*row), .extent = View::Extent::variable});
    }
    if (node.inputs.size() == 1) return loaded;
    Knowledge spilled = known_[node.inputs[1]];
    if (spilled.is_count) return loaded.views.empty() ? spilled : loaded;
    for (const View& view : loaded.views) spilled.add(view);
    return spilled;
}

std::optional<FunctionTracer::StaticView> FunctionTracer::static_view(const Knowledge& address) {
    if (!address.is_link_address) return std::nullopt;
    const auto symbol = module_.code.variable_at(LinkAddress(address.number.first));
    const EntryPlace variable =
        symbol ? module_.catalog.variable_for(*symbol, function_) : EntryPlace{};
    if (!variable) return std::nullopt;
    const Type& type = module_.types.of_variable(variable);
    if (type.size > symbol->size) return std::nullopt;
    const Progression start = Progression::exactly(static_cast<int64_t>(symbol->start));
    const Progression offset = address.number + start * -1;
    if (offset.second < 0 || magnitude(offset.second) > symbol->size) return std::nullopt;
    return StaticView{variable, {&type, offset, View::Extent::variable}};
}

std::vector<View> FunctionTracer::views_of(const Knowledge& address) {
    std::vector<View> views = address.views;
    if (const auto fixed = static_view(address)) views.push_back(fixed->view);
    return views;
}

std::optional<Field> FunctionTracer::field_of(const Knowledge& address, uint64_t width) {
    return best_field(module_.types, views_of(address), width);
}

// In `entry = table[i]`, the variable tells what the table holds where nothing else does.
std::optional<Field> FunctionTracer::element_loaded_by(const Operation& operation) {
    if (operation.assignments.size() != 1) return std::nullopt;
    const auto& [to, kind, from, addend] = operation.assignments[0];
    if (kind != Assignment::Kind::load || from.base == kNoRegister || from.index == kNoRegister ||
        from.scale != kPointerBytes || from.constant != 0) {
        return std::nullopt;
    }
    const auto next = slice_.flow().operation_at(operation.address + operation.size);
    if (!next) return std::nullopt;
    // At a label, the register may be described for another way there.
    const FlowGraph::Block& block = slice_.flow().block(slice_.flow().block_of(*next));
    if (block.first == *next) return std::nullopt;
    const Type* element = nullptr;
    for (const Row& row : slice_.facts().in_register[to]) {
        if (!row.code.contains(operation.address + operation.size)) continue;
        const Type& type = type_of(row);
        if (row.storage.holds != Holds::value || row.storage.offset != 0) continue;
        if (type.kind != Type::Kind::pointer ||
            (element && !module_.types.are_same(*element, type)))
            return std::nullopt;
        element = &type;
    }
    return element ? std::optional(Field{.type = element}) : std::nullopt;
}

std::optional<Field> FunctionTracer::field_at(LinkAddress instruction) {
    std::optional<Field> found;
    // A sample does not say which side of a copy it waited for, so both must agree.
    for (const auto& [address, width] : ask(instruction)) {
        auto field = field_of(known_[address], width);
        if (!field && !known_[address].is_pointer()) {
            field = element_loaded_by(
                slice_.flow().operation(*slice_.flow().operation_at(instruction)));
        }
        if (!field) return std::nullopt;
        if (found && (!module_.types.are_same(*found->type, *field->type) ||
                      found->path(found->named_steps) != field->path(field->named_steps))) {
            return std::nullopt;
        }
        found = std::move(field);
    }
    return found;
}

size_t FunctionTracer::memory_bytes() const {
    return sizeof(*this) + slice_.memory_bytes() +
           known_.capacity() * (sizeof(Knowledge) + sizeof(View));
}

}  // namespace numatop::sym::types
