#pragma once

#include <absl/container/inlined_vector.h>

#include "sym/dwarf/unit.h"

namespace numatop::sym::dwarf {

// Where a variable, or a piece of it, is kept: a location expression of the plain kinds.
struct Storage {
    enum class Base : uint8_t { reg, frame_base, call_frame, zero };
    // What base + offset is.
    enum class Holds : uint8_t { value, address, address_of_address };

    Base base = Base::zero;
    Holds holds = Holds::address;
    uint8_t reg = 0;  // in DWARF's numbering
    int64_t offset = 0;
    uint32_t piece_start = 0, piece_size = 0;  // in the variable; a size of 0 is all of it
};

// Pieces that are computed, constant or thread-local are left out.
absl::InlinedVector<Storage, 2> storage_of(Bytes expression, const Unit& unit);

}  // namespace numatop::sym::dwarf
