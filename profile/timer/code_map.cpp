#include "profile/timer/code_map.h"

#include <algorithm>

namespace numatop::timer {
namespace {

Flow flow_of(const ZydisDecodedInstruction& decoded) {
    switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL: return Flow::call;
    case ZYDIS_MNEMONIC_JMP: return decoded.raw.imm[0].is_relative ? Flow::jump : Flow::leave;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2: return Flow::leave;
    default: return decoded.raw.imm[0].is_relative ? Flow::branch : Flow::next;
    }
}

CodePosition target_of(const ZydisDecodedInstruction& decoded, CodePosition position) {
    const int64_t target = position + decoded.length + decoded.raw.imm[0].value.s;
    return static_cast<CodePosition>(std::clamp<int64_t>(target, -1, INT32_MAX));
}

}  // namespace

CodeMap::CodeMap(Bytes code, bool is_32_bit) : CodeMap(code, is_32_bit, 0) {}

CodeMap::CodeMap(Bytes code, bool is_32_bit, CodePosition start)
    : code_(code.begin(), code.end()), is_32_bit_(is_32_bit), is_boundary_(code.size()) {
    ZydisDecoderInit(&decoder_,
                     is_32_bit ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    ZydisDecoder lengths_only = decoder_;
    ZydisDecoderEnableMode(&lengths_only, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);

    CodePosition last_exit = -1;
    for (CodePosition position = start; position < std::ssize(code_);) {
        ZydisDecodedInstruction decoded;
        if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&lengths_only, nullptr, &code_[position],
                                                      code_.size() - position, &decoded))) {
            ++position;
            continue;
        }
        is_boundary_[position] = true;
        const Flow flow = flow_of(decoded);
        if (flow == Flow::leave) last_exit = position;
        if (flow == Flow::branch || flow == Flow::jump) {
            // Compilers put rare paths behind the return, and those jump back without looping.
            const CodePosition target = target_of(decoded, position);
            branches_.push_back({target, position, last_exit < target && target <= position});
        }
        position += decoded.length;
    }
    std::ranges::stable_sort(branches_, {}, &Branch::target);
}

CodeMap CodeMap::around(Bytes code, CodePosition boundary, bool is_32_bit) {
    for (CodePosition start = 0; start < std::min(boundary, ZYDIS_MAX_INSTRUCTION_LENGTH);
         ++start) {
        CodeMap map(code, is_32_bit, start);
        if (map.is_boundary_[boundary]) return map;
    }
    return {code, is_32_bit, boundary};
}

std::optional<Instruction> CodeMap::at(CodePosition position) const {
    if (position < 0 || position >= std::ssize(code_)) return std::nullopt;
    Instruction instruction;
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder_, &code_[position], code_.size() - position,
                                           &instruction.decoded, instruction.operands.data()))) {
        return std::nullopt;
    }
    instruction.position = position;
    instruction.flow = flow_of(instruction.decoded);
    instruction.target = target_of(instruction.decoded, position);
    return instruction;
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

std::span<const CodeMap::Branch> CodeMap::branches_to(CodePosition position) const {
    const auto found = std::ranges::equal_range(branches_, position, {}, &Branch::target);
    return {found.begin(), found.end()};
}

}  // namespace numatop::timer
