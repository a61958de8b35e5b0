#include "profile/timer/address/x86/code_map.h"

#include <algorithm>

namespace numatop::timer::x86 {

CodeMap::CodeMap(const Decoder& decoder, Bytes code, CodePosition start)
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

CodeMap CodeMap::around(const Decoder& decoder, Bytes code, CodePosition boundary) {
    for (CodePosition start = 0; start < std::min(boundary, ZYDIS_MAX_INSTRUCTION_LENGTH);
         ++start) {
        CodeMap map(decoder, code, start);
        if (map.is_boundary_[boundary]) return map;
    }
    return {decoder, code, boundary};
}

std::optional<Instruction> CodeMap::ending_at(CodePosition position) const {
    const CodePosition earliest = std::max(0, position - ZYDIS_MAX_INSTRUCTION_LENGTH);
    for (CodePosition start = position - 1; start >= earliest; --start) {
        if (!is_boundary_[start]) continue;
        const auto instruction = at(start);
        return instruction && instruction->end() == position ? instruction : std::nullopt;
    }
    return std::nullopt;
}

// Most functions are asked about too few positions to repay sorting.
std::vector<CodeMap::Branch> CodeMap::branches_to(CodePosition position) const {
    std::vector<Branch> found;
    for (const Branch& branch : branches_) {
        if (branch.target == position) found.push_back(branch);
    }
    return found;
}

}  // namespace numatop::timer::x86
