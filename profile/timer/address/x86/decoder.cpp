#include "profile/timer/address/x86/decoder.h"

#include <algorithm>

namespace numatop::timer::x86 {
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

Outline outline_of(const ZydisDecodedInstruction& decoded, CodePosition position) {
    Outline outline{position, decoded.length, flow_of(decoded)};
    if (const auto& distance = decoded.raw.imm[0]; distance.is_relative) {
        const int64_t target = outline.end() + distance.value.s;
        outline.target = static_cast<CodePosition>(std::clamp<int64_t>(target, -1, INT32_MAX));
    }
    return outline;
}

Bytes bytes_from(Bytes code, CodePosition position) {
    return position >= 0 && position < std::ssize(code) ? code.subspan(position) : Bytes{};
}

}  // namespace

bool repeats(const Instruction& instruction) {
    constexpr auto kPrefixes =
        ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    return (instruction.decoded.attributes & kPrefixes) != 0;
}

bool compares(const Instruction& instruction) {
    const ZydisMnemonic mnemonic = instruction.decoded.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_TEST;
}

std::optional<Condition> condition_of(const Instruction& instruction) {
    const int row = instruction.decoded.opcode >> 4;
    if (instruction.flow != Flow::branch || (row != 0x7 && row != 0x8)) return std::nullopt;
    return static_cast<Condition>(instruction.decoded.opcode & 0xf);
}

bool holds(Condition condition, uint64_t flags) {
    const auto flag = [flags](int bit) { return (flags >> bit & 1) != 0; };
    const bool carry = flag(0), parity = flag(2), zero = flag(6), sign = flag(7),
               overflow = flag(11);
    const bool less = sign != overflow;
    const std::array tests{overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return tests[raw(condition) >> 1] != ((raw(condition) & 1) != 0);
}

Decoder::Decoder(bool is_32_bit) : is_32_bit_(is_32_bit) {
    ZydisDecoderInit(&full_,
                     is_32_bit ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    minimal_ = full_;
    ZydisDecoderEnableMode(&minimal_, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
}

std::optional<Instruction> Decoder::decode(Bytes code, CodePosition position) const {
    const Bytes bytes = bytes_from(code, position);
    Instruction instruction;
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&full_, bytes.data(), bytes.size(), &instruction.decoded,
                                           instruction.operands.data()))) {
        return std::nullopt;
    }
    static_cast<Outline&>(instruction) = outline_of(instruction.decoded, position);
    return instruction;
}

std::optional<Outline> Decoder::outline(Bytes code, CodePosition position) const {
    const Bytes bytes = bytes_from(code, position);
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&minimal_, nullptr, bytes.data(), bytes.size(),
                                                  &decoded))) {
        return std::nullopt;
    }
    return outline_of(decoded, position);
}

}  // namespace numatop::timer::x86
