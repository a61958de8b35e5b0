#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>

#include "profile/timer/address/code_map.h"

namespace numatop::timer::x86 {

struct Instruction : Outline {
    ZydisDecodedInstruction decoded;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
};

inline std::span<const ZydisDecodedOperand> operands_of(const Instruction& instruction) {
    return {instruction.operands.data(), instruction.decoded.operand_count};
}

bool repeats(const Instruction& instruction);
bool compares(const Instruction& instruction);

// The low four bits of a conditional jump's opcode. Nothing for a jump, and for the branches that
// test a register, such as `loop`.
std::optional<Condition> condition_of(const Instruction& instruction);
bool holds(Condition condition, uint64_t flags);

// Zydis, for 64- or 32-bit code. Nothing is decoded from invalid bytes, or outside the code.
class Decoder {
public:
    static constexpr CodePosition kLongestInstruction = ZYDIS_MAX_INSTRUCTION_LENGTH;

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
