#pragma once

#include "sym/data_names.h"
#include "sym/types/slice.h"

namespace numatop::sym::types {

// Says what the instructions of one function access. DWARF tells which variable is in a register
// only here and there; this carries their types along the code, through loads and arithmetic.
class FunctionTracer {
public:
    FunctionTracer(ModuleData& module, const EntryPlace& function)
        : module_(module), function_(function), slice_(module, function) {}

    std::optional<Field> field_at(LinkAddress instruction);
    std::optional<BaseVariable> base_variable_at(LinkAddress instruction);

    size_t memory_bytes() const;

private:
    using NodeId = Slice::NodeId;
    using Row = FunctionFacts::Row;
    struct Question {
        NodeId address = 0;
        uint64_t width = 0;
    };
    struct StaticView {
        EntryPlace variable;
        View view;
    };
    struct Origin;

    // One for each operand in memory.
    std::vector<Question> ask(LinkAddress instruction);
    void solve();
    Knowledge evaluate(NodeId id);
    Knowledge evaluate_described(const Slice::Node& node);
    Knowledge constant(int64_t value, bool is_link_address) const;
    Knowledge evaluate_sum(NodeId id);
    Knowledge evaluate_load(const Slice::Node& node);
    const Type& type_of(const Row& row);
    std::optional<View> view_in_register(const Row& row);
    bool is_address_kept_at(const Row& row, const Slice::Node& sum);
    std::optional<View> view_in_memory(const Row& row, const Slice::Node& sum);
    std::optional<StaticView> static_view(const Knowledge& address);
    std::vector<View> views_of(const Knowledge& address);
    std::optional<Field> field_of(const Knowledge& address, uint64_t width);
    std::optional<Field> element_loaded_by(const Operation& operation);

    // These are in variable_names.cpp.
    Origin origin_of(NodeId id, std::vector<NodeId>& visited);
    Origin origin_of_load(const Slice::Node& load, std::vector<NodeId>& visited);
    Origin origin_in(const Row& row, const std::optional<Field>& field);

    ModuleData& module_;
    EntryPlace function_;
    Slice slice_;
    std::vector<Knowledge> known_;  // by node
    absl::flat_hash_map<uint32_t, const Type*> variable_types_;
};

}  // namespace numatop::sym::types
