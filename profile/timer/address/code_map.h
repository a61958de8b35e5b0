#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "profile/timer/address/instruction_set.h"

namespace numatop::timer {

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

// A stretch of code with its instruction boundaries and direct branches. Decoding x86 backwards is
// ambiguous, so they are found in one sweep from the start.
template <typename Decoder>
class CodeMap {
public:
    struct Branch {
        CodePosition target = 0;
        CodePosition source = 0;
        bool closes_loop = false;
    };

    // `start` is that of an instruction. The decoder must outlive the map.
    CodeMap(const Decoder& decoder, Bytes code, CodePosition start = 0)
        : decoder_(&decoder), code_(code.begin(), code.end()), is_boundary_(code.size()) {
        CodePosition last_exit = -1;
        for (CodePosition position = start; position < std::ssize(code);) {
            const auto outline = decoder.outline(code, position);
            if (!outline) {
                ++position;
                continue;
            }
            is_boundary_[position] = true;
            if (outline->flow == Flow::leave) last_exit = position;
            if (outline->flow == Flow::branch || outline->flow == Flow::jump) {
                // Compilers put rare paths behind the return, and those jump back without looping.
                const CodePosition target = outline->target;
                branches_.push_back({target, position, last_exit < target && target <= position});
            }
            position = outline->end();
        }
    }

    // Where only `boundary` is known to start an instruction. A sweep from a wrong start falls
    // into step within a few instructions, so the first one that meets the boundary is taken.
    static CodeMap around(const Decoder& decoder, Bytes code, CodePosition boundary) {
        for (CodePosition start = 0; start < std::min(boundary, kLongest); ++start) {
            CodeMap map(decoder, code, start);
            if (map.is_boundary_[boundary]) return map;
        }
        return {decoder, code, boundary};
    }

    const Decoder& decoder() const { return *decoder_; }

    auto at(CodePosition position) const { return decoder_->decode(code_, position); }

    auto ending_at(CodePosition position) const {
        CodePosition start = position - 1;
        while (start > std::max(0, position - kLongest) && !is_boundary_[start]) --start;
        auto instruction = at(start);
        if (instruction && (!is_boundary_[start] || instruction->end() != position))
            instruction.reset();
        return instruction;
    }

    // Most functions are asked about too few positions to repay sorting.
    std::vector<Branch> branches_to(CodePosition position) const {
        std::vector<Branch> found;
        for (const Branch& branch : branches_) {
            if (branch.target == position) found.push_back(branch);
        }
        return found;
    }

private:
    static constexpr CodePosition kLongest = Decoder::kLongestInstruction;

    const Decoder* decoder_;
    std::vector<std::byte> code_;
    std::vector<bool> is_boundary_;
    std::vector<Branch> branches_;
};

}  // namespace numatop::timer
