#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/base/ids.h"
#include "sym/type_layout.h"

// What DWARF says of the data that code works on. Names only, never values.
namespace numatop::sym {

struct AccessedField {
    std::shared_ptr<const TypeLayout> type;
    // "next", "head.count", "slots[].key"; "a|b" for members that share the bytes; empty in a
    // scalar.
    std::string path;
    uint64_t offset = 0, size = 0;  // in an array, those of the first element
};

// The pointer that an instruction's address is computed from.
struct BaseVariable {
    std::string name;      // "cells", "grid->cells", "state.cells"
    std::string function;  // that declares it; empty where the name starts from a static variable
    std::string pointee;   // empty where unknown, as for void*
};

// A word of a global or static variable that holds a pointer to data.
struct PointerSlot {
    LinkAddress address{};
    std::string name;     // "grid", "state.cells", "rows[2]", "mesh::u"
    std::string pointee;  // empty where unknown
    uint64_t pointee_size = 0;
};

}  // namespace numatop::sym
