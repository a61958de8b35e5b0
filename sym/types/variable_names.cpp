// Names the pointer that an address is computed from, by walking its slice.

#include "sym/types/function_tracer.h"
#include "sym/types/limits.h"

namespace numatop::sym::types {
namespace {

// How a container keeps its buffer is no part of the name.
std::string path_outside_library(TypeTable& types, const Field& field) {
    if (types.is_in_library(*field.type)) return {};
    size_t count = 0;
    while (count < field.named_steps) {
        if (types.is_in_library(*field.steps[count++].type)) break;
    }
    return field.path(count);
}

}  // namespace

struct FunctionTracer::Origin {
    std::string name;
    EntryPlace function;
    uint32_t depth = 0;             // of the variable's scope; the outermost name says the most
    bool is_object = false;         // the value is the address of `name`, and not `name` itself
    bool is_loop = false;           // it comes from a node that is being asked already
    const Type* pointee = nullptr;  // other types that the address has do not go with this name

    bool beats(const Origin& other) const {
        return !name.empty() && (other.name.empty() || depth < other.depth);
    }
};

// Of a variable, or of the pointer in it that `field` names.
FunctionTracer::Origin FunctionTracer::origin_in(const Row& row,
                                                 const std::optional<Field>& field) {
    const FunctionFacts::Variable& variable = slice_.facts().variables[row.variable];
    std::string name(module_.catalog.name_of(variable.entry));
    if (name.empty() || name.starts_with("__") || module_.catalog.is_in_library(variable.function))
        return {};
    name.resize(std::min(name.size(), name.find('.')));  // gfortran's copy of `b` is `b.0`
    const std::string path = field ? path_outside_library(module_.types, *field) : "";
    if (!path.empty()) name += "." + path;
    const auto view = field ? view_through(module_.types, *field) : std::nullopt;
    return {.name = name,
            .function = variable.function,
            .depth = variable.depth,
            .is_object = !field,
            .pointee = view ? view->type : &type_of(row)};
}

FunctionTracer::Origin FunctionTracer::origin_of_load(const Slice::Node& load,
                                                      std::vector<NodeId>& visited) {
    // So an OpenMP region finds the variables that it shares.
    const Slice::Node& sum = slice_[load.inputs[0]];
    for (const Row* row : sum.rows) {
        if (is_address_kept_at(*row, sum)) return origin_in(*row, std::nullopt);
    }
    Origin spilled = load.inputs.size() > 1 ? origin_of(load.inputs[1], visited) : Origin{};
    Origin holder = origin_of(load.inputs[0], visited);
    if (holder.name.empty()) return spilled;
    const auto views = views_of(known_[load.inputs[0]]);
    const auto view = std::ranges::find_if(
        views, [&](const View& it) { return module_.types.are_same(*it.type, *holder.pointee); });
    const auto field =
        view == views.end() ? std::nullopt : find_field(module_.types, *view, kPointerBytes);
    if (!field || field->pointer == nullptr) return spilled;

    const std::string path = path_outside_library(module_.types, *field);
    const bool is_element =
        view->type->kind == Type::Kind::array ||
        (view->offset.stride != 0 && view->offset.stride % field->type->size == 0);
    if (is_element || (!holder.is_object && field->type->kind == Type::Kind::pointer)) {
        holder.name += "[]";
        holder.is_object = true;
    }
    if (!path.empty()) holder.name += (holder.is_object ? "." : "->") + path;
    holder.is_object = false;
    holder.pointee = view_through(module_.types, *field)->type;
    return spilled.beats(holder) ? spilled : holder;
}

FunctionTracer::Origin FunctionTracer::origin_of(NodeId id, std::vector<NodeId>& visited) {
    constexpr size_t kMaxVisited = 256;
    const Slice::Node& node = slice_[id];
    if (node.kind == Slice::Node::Kind::unknown || visited.size() >= kMaxVisited) return {};
    if (node.kind == Slice::Node::Kind::merge && std::ranges::count(visited, id) > 0) {
        return {.is_loop = true};
    }
    visited.push_back(id);
    if (const auto fixed = static_view(known_[id])) {
        return {.name = module_.catalog.qualified_name(fixed->variable),
                .is_object = true,
                .pointee = fixed->view.type};
    }
    Origin best;
    switch (node.kind) {
        using enum Slice::Node::Kind;
    case described:
        best = origin_of(node.inputs[0], visited);
        for (const Row* row : node.rows) {
            if (!view_in_register(*row)) continue;
            const View whole{&type_of(*row), Progression::exactly(row->storage.piece_start),
                             View::Extent::variable};
            const bool holds_value = row->storage.holds == dwarf::Storage::Holds::value;
            Origin own = origin_in(
                *row, holds_value ? find_field(module_.types, whole, kPointerBytes) : std::nullopt);
            if (own.beats(best) || (!own.name.empty() && own.depth == best.depth))
                best = std::move(own);
        }
        break;
    case sum:
        for (const Row* row : node.rows) {
            // A copy of a pointer to several variables is not the address of the first.
            const bool is_copy = !node.is_address && type_of(*row).is_scalar();
            if (!is_copy && view_in_memory(*row, node)) return origin_in(*row, std::nullopt);
        }
        for (const NodeId input : node.inputs) {
            if (known_[id].is_pointer() && known_[input].is_pointer())
                return origin_of(input, visited);
        }
        break;
    case load: return origin_of_load(node, visited);
    case merge:
        best.is_loop = true;
        for (const NodeId input : node.inputs) {
            Origin one = origin_of(input, visited);
            if (one.is_loop) continue;
            if (!best.is_loop && one.name != best.name) return {};
            best = std::move(one);
        }
        break;
    default: break;
    }
    return best;
}

std::optional<BaseVariable> FunctionTracer::base_variable_at(LinkAddress instruction) {
    const std::vector<Question> questions = ask(instruction);
    if (questions.size() != 1) return std::nullopt;
    std::vector<NodeId> visited;
    const Origin origin = origin_of(questions[0].address, visited);
    if (origin.name.empty()) return std::nullopt;
    const auto field = field_of(known_[questions[0].address], questions[0].width);
    return BaseVariable{origin.name, module_.catalog.qualified_name(origin.function),
                        field ? module_.types.name_of(*field->type) : ""};
}

}  // namespace numatop::sym::types
