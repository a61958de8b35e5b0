#pragma once

#include "sym/arm64/instruction.h"

namespace numatop::sym::arm64 {

// An instruction's 32 bits, with the fields named as in Arm's manual.
struct Encoding {
    uint32_t word = 0;

    bool matches(uint32_t mask, uint32_t value) const { return (word & mask) == value; }
    bool bit(int position) const { return (word >> position & 1) != 0; }
    uint8_t field(int lowest, int count) const { return word >> lowest & ((1U << count) - 1); }
    int32_t signed_field(int lowest, int count) const {
        return static_cast<int32_t>(word << (32 - lowest - count)) >> (32 - count);
    }

    // 31 is the stack pointer in a base, and zero elsewhere.
    Register rn() const { return field(5, 5); }
    Register rt() const { return general(0); }
    Register rm() const { return general(16); }
    Register general(int lowest) const {
        return field(lowest, 5) == kStackPointer ? kZero : field(lowest, 5);
    }
};

struct Decoded {
    Instruction instruction;
    std::string text;  // empty where Capstone has one
};

// "x3", "w3", "sp" or "xzr"
std::string name_of(Register reg, bool is_wide = true);

// Debian 12's Capstone ends at Armv8.0. These decode what servers have gained since, and the
// system instructions, whose operands it does not describe.
std::optional<Decoded> decode_extension(Encoding code);
std::optional<Decoded> decode_sve(Encoding code);

}  // namespace numatop::sym::arm64
