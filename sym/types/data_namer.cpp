#include "sym/types/data_namer.h"

#include <dwarf.h>

#include "sym/types/function_tracer.h"
#include "sym/types/limits.h"
#include "sym/types/pointer_slots.h"

namespace numatop::sym::types {
namespace {

// The work on other functions is dropped past this, and any past four times as much.
constexpr size_t kTracerBytes = 4 << 20;

}  // namespace

DataNamer::DataNamer(dwarf::DebugInfo& info, ModuleCode code) : module_(info, std::move(code)) {}
DataNamer::~DataNamer() = default;

FunctionTracer* DataNamer::tracer_at(LinkAddress instruction) {
    if (module_.code.instructions == nullptr) return nullptr;
    const EntryPlace function = module_.info.function_at(instruction);
    // Go's calls keep no register, unlike those of the platform's convention.
    if (!function || module_.catalog.language_of(function) == DW_LANG_Go) return nullptr;
    const auto known = tracers_.find(function);
    if (known != tracers_.end() && known->second->memory_bytes() <= 4 * kTracerBytes) {
        return known->second.get();
    }
    if (tracer_bytes() > kTracerBytes) tracers_.clear();
    return (tracers_[function] = std::make_unique<FunctionTracer>(module_, function)).get();
}

void DataNamer::list_members(const Type& type, uint64_t origin, size_t& visits,
                             TypeLayout& layout) {
    for (const Member& member : module_.types.members_of(type)) {
        if (++visits > kMaxMemberVisits) return;
        const Type& inner = module_.types.at(member.type);
        if (member.name.empty()) {
            list_members(inner, origin + member.offset, visits, layout);
            continue;
        }
        layout.members.push_back({std::string(member.name), module_.types.name_of(inner),
                                  origin + member.offset,
                                  member.bit_field_bytes ? member.bit_field_bytes : inner.size});
        bytes_ +=
            sizeof(TypeLayout::Member) + member.name.size() + layout.members.back().type.size();
    }
}

std::shared_ptr<const TypeLayout> DataNamer::layout_of(const Type& type) {
    std::shared_ptr<const TypeLayout>& known = layouts_[&type];
    if (known) return known;
    TypeLayout layout{module_.types.name_of(type), type.size};
    size_t visits = 0;
    list_members(type, 0, visits, layout);
    std::ranges::stable_sort(layout.members, {}, &TypeLayout::Member::offset);
    return known = std::make_shared<const TypeLayout>(std::move(layout));
}

std::optional<AccessedField> DataNamer::field_at(LinkAddress instruction) {
    const auto [it, is_new] = fields_.try_emplace(instruction);
    FunctionTracer* tracer = is_new ? tracer_at(instruction) : nullptr;
    if (const auto field = tracer ? tracer->field_at(instruction) : std::nullopt) {
        it->second = {layout_of(*field->type), field->path(field->named_steps), 0,
                      field->type->size};
        if (field->named_steps > 0) {
            it->second->offset = field->steps[field->named_steps - 1].offset;
            it->second->size = field->steps[field->named_steps - 1].size;
        }
    }
    return it->second;
}

std::optional<BaseVariable> DataNamer::base_variable_at(LinkAddress instruction) {
    const auto [it, is_new] = base_variables_.try_emplace(instruction);
    if (FunctionTracer* tracer = is_new ? tracer_at(instruction) : nullptr) {
        it->second = tracer->base_variable_at(instruction);
    }
    return it->second;
}

std::vector<PointerSlot> DataNamer::pointer_slots() {
    return find_pointer_slots(module_.catalog, module_.types);
}

size_t DataNamer::tracer_bytes() const {
    size_t total = 0;
    for (const auto& [function, tracer] : tracers_) total += tracer->memory_bytes();
    return total;
}

size_t DataNamer::memory_bytes() const {
    return bytes_ + tracer_bytes() + module_.catalog.memory_bytes() + module_.types.memory_bytes() +
           fields_.capacity() * sizeof(decltype(fields_)::value_type) +
           base_variables_.capacity() * sizeof(decltype(base_variables_)::value_type);
}

}  // namespace numatop::sym::types
