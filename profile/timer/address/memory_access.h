#pragma once

#include <absl/container/inlined_vector.h>

#include <optional>

#include "profile/timer/address/formula.h"

namespace numatop::timer {

// A memory operand, in terms of the values that a run of instructions computes.
struct MemoryAccess {
    enum class Kind : uint8_t {
        data,
        fixed,      // a stack slot, a global or a thread-local variable
        scattered,  // a vector gather or scatter, whose indexes no sample holds
    };

    // Equal for two operands that certainly name the same bytes.
    struct Place {
        std::optional<Value> base, index;
        int64_t scale = 0;
        int64_t displacement = 0;
        bool operator==(const Place&) const = default;
    };

    Kind kind = Kind::data;
    Value address{};
    Place place;
    bool is_store = false;
};

// At most two: the source and destination of a string instruction.
using MemoryAccesses = absl::InlinedVector<MemoryAccess, 2>;

}  // namespace numatop::timer
