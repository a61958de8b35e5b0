#pragma once

#include "sym/data_names.h"
#include "sym/types/module_data.h"

namespace numatop::sym::types {

class FunctionTracer;

// Answers one module's questions about data, and remembers the answers. Questions about one
// function are cheapest together.
class DataNamer {
public:
    DataNamer(dwarf::DebugInfo& info, ModuleCode code);
    ~DataNamer();

    std::optional<AccessedField> field_at(LinkAddress instruction);
    std::optional<BaseVariable> base_variable_at(LinkAddress instruction);
    std::vector<PointerSlot> pointer_slots();

    size_t memory_bytes() const;

private:
    FunctionTracer* tracer_at(LinkAddress instruction);
    size_t tracer_bytes() const;
    std::shared_ptr<const TypeLayout> layout_of(const Type& type);
    void list_members(const Type& type, uint64_t origin, size_t& visits, TypeLayout& layout);

    ModuleData module_;
    absl::flat_hash_map<EntryPlace, std::unique_ptr<FunctionTracer>> tracers_;
    absl::flat_hash_map<LinkAddress, std::optional<AccessedField>> fields_;
    absl::flat_hash_map<LinkAddress, std::optional<BaseVariable>> base_variables_;
    absl::flat_hash_map<const Type*, std::shared_ptr<const TypeLayout>> layouts_;
    size_t bytes_ = 0;
};

}  // namespace numatop::sym::types
