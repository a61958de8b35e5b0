#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <cstring>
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
    static constexpr CodePosition kNearReach = 128;  // from a branch's end

    explicit Decoder(bool is_32_bit);

    // Where the bytes before `end` would lead, if they were a branch with a distance of one byte.
    static std::optional<CodePosition> near_branch_target(Bytes code, CodePosition end) {
        if (end < 2) return std::nullopt;
        const auto opcode = static_cast<uint8_t>(code[end - 2]);
        const bool is_branch = opcode >> 4 == 0x7 || opcode == 0xeb || opcode >> 2 == 0xe0 >> 2;
        return is_branch ? std::optional(end + static_cast<int8_t>(code[end - 1])) : std::nullopt;
    }

    // The same for four bytes. No function is so long that the last is not all sign.
    static std::optional<CodePosition> far_branch_target(Bytes code, CodePosition end) {
        if (end < 5) return std::nullopt;
        const auto byte = [&](int back) { return static_cast<uint8_t>(code[end - back]); };
        if (byte(5) != 0xe9 && (byte(5) >> 4 != 0x8 || end < 6 || byte(6) != 0x0f))
            return std::nullopt;
        if (byte(1) != 0 && byte(1) != 0xff) return std::nullopt;
        int32_t distance = 0;
        std::memcpy(&distance, &code[end - 4], sizeof distance);
        return end + distance;
    }

    bool is_32_bit() const { return is_32_bit_; }

    std::optional<Instruction> decode(Bytes code, CodePosition position) const;

    // Faster, since it leaves the operands alone.
    std::optional<Outline> outline(Bytes code, CodePosition position) const;

private:
    bool is_32_bit_;
    ZydisDecoder full_{}, minimal_{};
};

}  // namespace numatop::timer::x86
