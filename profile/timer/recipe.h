#pragma once

#include <optional>
#include <vector>

#include "profile/timer/address_recovery.h"
#include "profile/timer/formula.h"

namespace numatop::timer {

// The low four bits of a conditional jump's opcode. The lowest negates the condition.
enum class Condition : uint8_t {};

constexpr Condition negated(Condition condition) {
    return static_cast<Condition>(raw(condition) ^ 1);
}

// One access that a sample may have been waiting for.
struct Suspect {
    Formula address;                   // empty where it cannot be known
    int32_t instruction = 0;           // bytes from the sampled pc
    std::optional<Condition> only_if;  // of the sampled flags: how the pc was reached
    bool is_store = false;
    bool shares_with_next = false;  // the source of a copy, which gets half of the samples
};

// How to get from the registers sampled at one pc to an address: the first suspect that applies.
using Recipe = std::vector<Suspect>;

std::optional<RecoveredAccess> follow(const Recipe& recipe, const perf::UserRegisters& registers);

}  // namespace numatop::timer
