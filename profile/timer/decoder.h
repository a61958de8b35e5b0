#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>
#include <vector>

#include "common/base/byte_cursor.h"

namespace numatop::timer {

using CodePosition = int32_t;  // bytes from the start of a stretch of code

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
};

struct Instruction : Outline {
    ZydisDecodedInstruction decoded;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
};

// Zydis, for 64- or 32-bit code. Nothing is decoded from invalid bytes, or outside the code.
class Decoder {
public:
    explicit Decoder(bool is_32_bit);

    bool is_32_bit() const { return is_32_bit_; }

    std::optional<Instruction> decode(Bytes code, CodePosition position) const;

    // Several times faster, since it remembers what Zydis said of the same leading bytes.
    std::optional<Outline> outline(Bytes code, CodePosition position);

private:
    // What the bytes before an instruction's displacement and immediates decide.
    struct Shape {
        uint8_t length : 4 = 0;  // 0 where not known
        uint8_t flow : 4 = 0;
        uint8_t distance_bytes = 0;  // of a branch or jump, at its end
    };

    // One byte further into a trie of those leading bytes.
    struct Step {
        uint16_t next = 0;
        Shape shape;
    };
    using Level = std::array<Step, 256>;

    static Shape shape_of(const ZydisDecodedInstruction& decoded);
    static Outline outline_of(Shape shape, Bytes code, CodePosition position);
    Shape recall(Bytes bytes) const;
    Shape learn(Bytes bytes);
    uint8_t trie_key(Bytes bytes, size_t index) const;

    bool is_32_bit_;
    ZydisDecoder zydis_{};
    std::vector<Level> trie_;
};

}  // namespace numatop::timer
