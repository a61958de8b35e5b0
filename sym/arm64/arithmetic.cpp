// The integer arithmetic that addresses are made with, in the one form of `Arithmetic`.

#include "sym/arm64/capstone.h"

namespace numatop::sym::arm64 {
namespace {

using Kind = Arithmetic::Kind;

Input constant(uint64_t number) {
    return {.constant = static_cast<int64_t>(number)};
}

Input times(Input input, uint64_t factor) {
    input.factor = static_cast<int64_t>(input.factor * factor);
    input.constant = static_cast<int64_t>(input.constant * factor);
    return input;
}

Input negated(const Input& input) {
    return times(input, UINT64_MAX);
}

Input inverted(Input input) {
    input = negated(input);
    input.constant = static_cast<int64_t>(input.constant + UINT64_MAX);
    return input;
}

Input shifted_left(const Input& input, uint64_t count) {
    return times(input, uint64_t{1} << count % 64);
}

Input shifted_right(Input input, uint64_t count) {
    input.dropped_bits = count % 64;
    return input;
}

Input low_part(Input input, uint64_t bits) {
    input.bits = bits;
    return input;
}

Input with_sign(Input input) {
    input.is_signed = true;
    return input;
}

Input all_bits_but(uint64_t lowest, uint64_t count) {
    return constant(~(UINT64_MAX >> (64 - count) % 64 << lowest % 64));
}

// The operands are the instruction's own, from its result on. Missing ones are zero.
std::optional<Arithmetic> form_of(unsigned id, const std::array<Input, 4>& operands,
                                  unsigned first_shift) {
    const auto& [old, a, b, c] = operands;
    const auto just = [](const Input& input) { return Arithmetic{Kind::add, input}; };
    const auto lowest = static_cast<uint64_t>(b.constant),
               width = static_cast<uint64_t>(c.constant);
    const Input count = low_part(b, old.bits == 64 ? 6 : 5);
    const bool by_constant = b.reg == kZero;
    const auto extracted = [&](const Input& from) {
        return shifted_right(low_part(from, lowest + width), lowest);
    };
    const auto inserted = [&](const Input& from) {
        return shifted_left(low_part(from, width), lowest);
    };
    const auto joined = [&](const Input& high, const Input& low, uint64_t dropped) {
        if (dropped == 0) return just(low);
        return Arithmetic{Kind::bit_or, shifted_left(high, high.bits - dropped),
                          shifted_right(low, dropped)};
    };
    switch (id) {
    case ARM64_INS_MOV:
    case ARM64_INS_MOVZ: return just(a);
    case ARM64_INS_MOVN:
    case ARM64_INS_MVN: return just(inverted(a));
    case ARM64_INS_MOVK: return {{Kind::bit_and, old, all_bits_but(first_shift, 16), a}};
    case ARM64_INS_NEG:
    case ARM64_INS_NEGS: return just(negated(a));
    case ARM64_INS_ADR: return {{Kind::add, {kPc}, a}};
    case ARM64_INS_ADRP: return {{Kind::bit_and, {kPc}, all_bits_but(0, 12), a}};
    case ARM64_INS_ADD: return {{Kind::add, a, b}};
    case ARM64_INS_SUB: return {{Kind::add, a, negated(b)}};
    case ARM64_INS_AND: return {{Kind::bit_and, a, b}};
    case ARM64_INS_BIC: return {{Kind::bit_and, a, inverted(b)}};
    case ARM64_INS_ORR: return a.reg == kZero ? just(b) : Arithmetic{Kind::bit_or, a, b};
    case ARM64_INS_ORN: return {{Kind::bit_or, a, inverted(b)}};
    case ARM64_INS_EOR: return {{Kind::bit_xor, a, b}};
    case ARM64_INS_EON: return {{Kind::bit_xor, a, inverted(b)}};
    case ARM64_INS_MUL:
    case ARM64_INS_MADD:
    case ARM64_INS_UMULL:
    case ARM64_INS_UMADDL: return {{Kind::multiply, a, b, c}};
    case ARM64_INS_MSUB:
    case ARM64_INS_UMSUBL: return {{Kind::multiply, a, negated(b), c}};
    case ARM64_INS_SMULL:
    case ARM64_INS_SMADDL: return {{Kind::multiply, with_sign(a), with_sign(b), c}};
    case ARM64_INS_SMSUBL: return {{Kind::multiply, with_sign(a), negated(with_sign(b)), c}};
    case ARM64_INS_UMULH: return {{Kind::multiply_high, a, b}};
    case ARM64_INS_UDIV: return {{Kind::divide, a, b}};
    case ARM64_INS_LSL:
        return by_constant ? just(shifted_left(a, lowest)) : Arithmetic{Kind::shift_left, a, count};
    case ARM64_INS_LSR:
        return by_constant ? just(shifted_right(a, lowest))
                           : Arithmetic{Kind::shift_right, a, count};
    case ARM64_INS_ASR:
        return by_constant ? just(shifted_right(with_sign(a), lowest))
                           : Arithmetic{Kind::shift_right_signed, with_sign(a), count};
    case ARM64_INS_ROR: return by_constant ? std::optional(joined(a, a, lowest)) : std::nullopt;
    case ARM64_INS_EXTR: return joined(a, b, width);
    case ARM64_INS_UXTB: return just(low_part(a, 8));
    case ARM64_INS_UXTH: return just(low_part(a, 16));
    case ARM64_INS_SXTB: return just(with_sign(low_part(a, 8)));
    case ARM64_INS_SXTH: return just(with_sign(low_part(a, 16)));
    case ARM64_INS_SXTW: return just(with_sign(low_part(a, 32)));
    case ARM64_INS_UBFX: return just(extracted(a));
    case ARM64_INS_SBFX: return just(extracted(with_sign(a)));
    case ARM64_INS_UBFIZ: return just(inserted(a));
    case ARM64_INS_SBFIZ: return just(inserted(with_sign(a)));
    case ARM64_INS_BFXIL: return {{Kind::bit_and, old, all_bits_but(0, width), extracted(a)}};
    case ARM64_INS_BFI: return {{Kind::bit_and, old, all_bits_but(lowest, width), inserted(a)}};
    case ARM64_INS_CSEL: return {{Kind::either, a, b}};
    default: return std::nullopt;
    }
}

}  // namespace

std::optional<Arithmetic> arithmetic_of(const cs_insn& disassembled) {
    const cs_arm64& detail = disassembled.detail->arm64;
    std::array<Input, 4> operands;
    if (detail.op_count < 2 || detail.op_count > operands.size()) return std::nullopt;
    for (size_t i = 0; i < detail.op_count; ++i) {
        const cs_arm64_op& operand = detail.operands[i];
        const Register reg = register_of(operand).value_or(kFirstVector);
        const bool is_integer =
            operand.type == ARM64_OP_IMM || reg < kGeneralRegisters || reg == kZero;
        if (!is_integer || operand.shift.type == ARM64_SFT_ROR) return std::nullopt;
        operands[i] = input_of(operand);
    }
    if (operands[0].reg == kZero) return std::nullopt;
    auto arithmetic = form_of(disassembled.id, operands, detail.operands[1].shift.value);
    if (arithmetic) {
        arithmetic->to = operands[0].reg;
        arithmetic->is_wide = operands[0].bits == 64;
    }
    return arithmetic;
}

}  // namespace numatop::sym::arm64
