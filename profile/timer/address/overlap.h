#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "profile/timer/address/code_map.h"

namespace numatop::timer {

// What an instruction waits for, and what waits for it.
struct Dependencies : Outline {
    // Each architecture numbers its registers below this.
    static constexpr size_t kRegisterLimit = 384;
    using Registers = absl::InlinedVector<uint16_t, 8>;

    // Round figures for the server cores of the last ten years.
    static constexpr int kMultiplicationCycles = 3, kDivisionCycles = 14;

    Registers address, read, written;
    std::optional<uint16_t> stepped;  // a base that moves on without waiting for the data
    int cycles = 1;                   // beyond those of a load
    bool touches_memory = false, only_stores = false, is_atomic = false;
};

// The share of a miss at `slow` that the core spends on the work behind it, from 0 to 1.
float hidden_share(const Dependencies& slow,
                   absl::FunctionRef<std::optional<Dependencies>(CodePosition)> instruction_at);

}  // namespace numatop::timer
