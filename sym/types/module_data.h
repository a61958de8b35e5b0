#pragma once

#include <functional>

#include "sym/types/machine_code.h"
#include "sym/types/type_table.h"

namespace numatop::sym::types {

// What is needed of a module beside its DWARF.
struct ModuleCode {
    const InstructionSet* instructions = nullptr;
    // In a program that is not position-independent, a constant may be an address.
    std::function<bool(LinkAddress)> is_fixed_address;
    std::function<Buffer(Range<LinkAddress>)> read;  // empty where it cannot be
    std::function<std::optional<Symbol>(LinkAddress)> variable_at;
    std::function<Recovery(LinkAddress)> call_frame_at;
};

// All that the functions of one module share.
struct ModuleData {
    ModuleData(dwarf::DebugInfo& info, ModuleCode code) : info(info), code(std::move(code)) {}
    ModuleData(const ModuleData&) = delete;
    ModuleData& operator=(const ModuleData&) = delete;

    dwarf::DebugInfo& info;
    ModuleCode code;
    Catalog catalog{info};
    TypeTable types{info, catalog};
};

}  // namespace numatop::sym::types
