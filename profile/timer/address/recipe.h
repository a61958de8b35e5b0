#pragma once

#include <optional>
#include <vector>

#include "profile/timer/address/address_recovery.h"
#include "profile/timer/address/formula.h"

namespace numatop::timer {

class InstructionSet;

// A test of the sampled registers, as an instruction set encodes it.
enum class Condition : uint8_t {};

// One access that a sample may have been waiting for.
struct Suspect {
    Formula address;                   // empty where it cannot be known
    int32_t instruction = 0;           // bytes from the sampled pc
    std::optional<Condition> only_if;  // how the pc was reached
    bool is_store = false;
    bool shares_with_next = false;  // the source of a copy, which gets half of the samples
};

// How to get from the registers sampled at one pc to an address: the first suspect that applies.
using Recipe = std::vector<Suspect>;

std::optional<RecoveredAccess> follow(const Recipe& recipe, const InstructionSet& instructions,
                                      VirtualAddress pc, const perf::UserRegisters& registers);

}  // namespace numatop::timer
