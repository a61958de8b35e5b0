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

    // Calls `use` with the end and the target of all bytes that look like one with four.
    static void for_each_far_branch(Bytes code, auto use) {
        const std::string_view text = text_of(code);
        for (const char first : {'\xe9', '\x0f'}) {
            const size_t length = first == '\x0f' ? 6 : 5;
            for (size_t at = text.find(first); at != text.npos && at + length <= text.size();
                 at = text.find(first, at + 1)) {
                if (first == '\x0f' && (text[at + 1] & 0xf0) != 0x80) continue;
                const auto end = static_cast<CodePosition>(at + length);
                int32_t distance = 0;
                std::memcpy(&distance, &text[end - 4], sizeof distance);
                if (distance < std::ssize(text)) use(end, end + distance);
            }
        }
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
