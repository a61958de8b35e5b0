#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>

#include "profile/timer/address/instruction_set.h"

namespace numatop::timer::x86 {

enum class Flow : uint8_t {
    next,
    branch,  // to its target, or to the next instruction
    jump,
    call,
    leave,  // a return, an indirect jump or a trap
};

// What a sweep over code needs of an instruction.
struct Outline {
    CodePosition position = 0;
    uint8_t length = 0;
    Flow flow = Flow::next;
    CodePosition target = 0;  // of a branch or jump; it may lie outside the code

    CodePosition end() const { return position + length; }

    // Loops are taken to go on, and other branches to fall through, as compilers lay code out.
    CodePosition likely_successor() const {
        return flow == Flow::jump || (flow == Flow::branch && target <= position) ? target : end();
    }
};

struct Instruction : Outline {
    ZydisDecodedInstruction decoded;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
};

inline std::span<const ZydisDecodedOperand> operands_of(const Instruction& instruction) {
    return {instruction.operands.data(), instruction.decoded.operand_count};
}

// Zydis, for 64- or 32-bit code. Nothing is decoded from invalid bytes, or outside the code.
class Decoder {
public:
    explicit Decoder(bool is_32_bit);

    bool is_32_bit() const { return is_32_bit_; }

    std::optional<Instruction> decode(Bytes code, CodePosition position) const;

    // Faster, since it leaves the operands alone.
    std::optional<Outline> outline(Bytes code, CodePosition position) const;

private:
    bool is_32_bit_;
    ZydisDecoder full_{}, minimal_{};
};

}  // namespace numatop::timer::x86
