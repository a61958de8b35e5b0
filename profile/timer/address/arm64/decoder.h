#pragma once

#include "profile/timer/address/overlap.h"
#include "sym/arm64/instruction.h"

namespace numatop::timer::arm64 {

struct Instruction : Outline {
    sym::arm64::Instruction effects;
    bool touches_global = false;  // its base comes from an `adrp` shortly before it
};

// Nothing is decoded outside the code.
class Decoder {
public:
    static constexpr CodePosition kLongestInstruction = sym::arm64::kInstructionBytes;
    static constexpr CodePosition kNearReach = 0;

    static std::optional<Instruction> decode(Bytes code, CodePosition position);
    static std::optional<Outline> outline(Bytes code, CodePosition position);

    // As for x86, but all branches count as far.
    static std::optional<CodePosition> near_branch_target(Bytes /*code*/, CodePosition /*end*/) {
        return std::nullopt;
    }
    static void for_each_far_branch(Bytes code, auto use) {
        for (CodePosition position = 0; position < std::ssize(code);
             position += kLongestInstruction) {
            const auto next = outline(code, position);
            if (next && (next->flow == Flow::branch || next->flow == Flow::jump))
                use(next->end(), next->target);
        }
    }
};

inline bool touches_memory(const Instruction& instruction) {
    return instruction.effects.memory.has_value();
}

// No instruction repeats, none both loads and compares, and a sample does not hold the flags.
inline bool repeats(const Instruction& /*instruction*/) {
    return false;
}
inline bool compares(const Instruction& /*instruction*/) {
    return false;
}
inline std::optional<Condition> condition_of(const Instruction& /*instruction*/) {
    return std::nullopt;
}

Dependencies dependencies_of(const Instruction& instruction);

}  // namespace numatop::timer::arm64
