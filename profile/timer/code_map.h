#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "common/base/byte_cursor.h"

namespace numatop::timer {

using CodePosition = int32_t;  // bytes from the start of a CodeMap

enum class Flow : uint8_t {
    next,
    branch,  // to its target, or to the next instruction
    jump,
    call,
    leave,  // a return, an indirect jump or a trap
};

struct Instruction {
    CodePosition position = 0;
    Flow flow = Flow::next;
    CodePosition target = 0;  // of a branch or jump; it may lie outside the map
    ZydisDecodedInstruction decoded;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;

    CodePosition end() const { return position + decoded.length; }
};

// A stretch of x86 code with its instruction boundaries and direct branches. Decoding backwards
// is ambiguous, so they are found in one sweep from the start.
class CodeMap {
public:
    struct Branch {
        CodePosition target = 0;
        CodePosition source = 0;
        bool closes_loop = false;
    };

    // `code` starts with an instruction.
    CodeMap(Bytes code, bool is_32_bit);

    // Where only `boundary` is known to start an instruction. A sweep from a wrong start falls
    // into step within a few instructions, so the first one that meets the boundary is taken.
    static CodeMap around(Bytes code, CodePosition boundary, bool is_32_bit);

    bool is_32_bit() const { return is_32_bit_; }
    size_t size() const { return code_.size(); }

    std::optional<Instruction> at(CodePosition position) const;
    std::optional<Instruction> ending_at(CodePosition position) const;
    std::span<const Branch> branches_to(CodePosition position) const;

private:
    CodeMap(Bytes code, bool is_32_bit, CodePosition start);

    std::vector<std::byte> code_;
    bool is_32_bit_;
    ZydisDecoder decoder_{};
    std::vector<bool> is_boundary_;
    std::vector<Branch> branches_;  // by target
};

}  // namespace numatop::timer
