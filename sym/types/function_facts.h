#pragma once

#include <array>

#include "sym/dwarf/storage.h"
#include "sym/types/catalog.h"
#include "sym/types/machine_code.h"

namespace numatop::sym::types {

// What DWARF says of one function, with all that was inlined into it. No type is read yet.
struct FunctionFacts {
    struct Variable {
        EntryPlace entry;
        EntryPlace function;  // the function or inlined call that it belongs to
        uint32_t depth = 0;
    };
    // Where a variable is kept during a stretch of code.
    struct Row {
        dwarf::CodeRange code;   // as in dwarf::LocationRow
        dwarf::Storage storage;  // whose base is never the frame base
        uint32_t variable = 0;
    };

    FunctionFacts(dwarf::DebugInfo& info, const EntryPlace& function, Register stack_pointer);

    size_t memory_bytes() const;

    std::vector<dwarf::CodeRange> code;  // the first is entered by calls
    std::vector<Variable> variables;
    std::array<std::vector<Row>, kRegisterCount> in_register;  // or where it points
    std::vector<Row> in_memory;
    absl::flat_hash_map<LinkAddress, EntryPlace> callees;  // by return address
};

}  // namespace numatop::sym::types
