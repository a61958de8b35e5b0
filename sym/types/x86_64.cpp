#include <Zydis/Zydis.h>

#include <array>

#include "sym/types/machine_code.h"
#include "sym/types/progression.h"

namespace numatop::sym::types {
namespace {

constexpr Register kRax = 0, kRsp = kX64Unwind.stack_pointer;
constexpr uint32_t kLostInCalls = 0b1111'0011'0111;  // rax, rdx, rcx, rsi, rdi and r8 to r11

Register number_of(ZydisRegister name) {
    constexpr std::array<Register, 16> kNumbers{0, 2, 1,  3,  7,  6,  4,  5,
                                                8, 9, 10, 11, 12, 13, 14, 15};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    const bool is_general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return is_general ? kNumbers[whole - ZYDIS_REGISTER_RAX] : kNoRegister;
}

class X86Instruction {
public:
    bool decode(const ZydisDecoder& decoder, LinkAddress address, Bytes code) {
        address_ = address;
        return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded_,
                                                   operands_.data()));
    }

    Operation operation() const {
        Operation operation{.address = address_, .size = decoded_.length, .flow = flow()};
        if (operation.flow == Operation::Flow::padding) return operation;
        if (is_immediate(0) && operands_[0].imm.is_relative != 0) {
            operation.target = address_ + decoded_.length + operands_[0].imm.value.u;
        }
        for (const ZydisDecodedOperand& operand :
             std::span(operands_).first(decoded_.operand_count)) {
            add_effect(operand, operation);
        }
        if (operation.flow == Operation::Flow::call) {
            operation.written = kLostInCalls;
            operation.assignments.push_back({kRax, Assignment::Kind::result});
        } else if (decoded_.mnemonic == ZYDIS_MNEMONIC_PUSH) {
            operation.accesses.push_back({{.base = kRsp, .constant = -8}, 8, true, true, word(0)});
            operation.assignments.push_back({.to = kRsp, .of = {.base = kRsp, .constant = -8}});
        } else if (decoded_.mnemonic == ZYDIS_MNEMONIC_POP) {
            operation.assignments.push_back({.to = kRsp, .of = {.base = kRsp, .constant = 8}});
        } else if (decoded_.mnemonic == ZYDIS_MNEMONIC_CDQE) {
            operation.assignments.push_back({kRax, Assignment::Kind::narrow_sum, {kRax}});
        } else if (decoded_.mnemonic == ZYDIS_MNEMONIC_XCHG && word(0) != kNoRegister &&
                   word(1) != kNoRegister) {
            operation.assignments = {{.to = word(0), .of = {word(1)}},
                                     {.to = word(1), .of = {word(0)}}};
        } else if (const auto assigned = assignment()) {
            operation.assignments.push_back(*assigned);
        }
        return operation;
    }

private:
    bool is_a(size_t index, ZydisOperandType type) const {
        return index < decoded_.operand_count_visible && operands_[index].type == type;
    }
    bool is_immediate(size_t index) const { return is_a(index, ZYDIS_OPERAND_TYPE_IMMEDIATE); }
    // An operand that is a general register of at least this many bits.
    Register general(size_t index, unsigned bits = 32) const {
        const bool fits = is_a(index, ZYDIS_OPERAND_TYPE_REGISTER) && operands_[index].size >= bits;
        return fits ? number_of(operands_[index].reg.value) : kNoRegister;
    }
    Register word(size_t index) const { return general(index, 64); }

    Operation::Flow flow() const {
        using enum Operation::Flow;
        if (decoded_.mnemonic == ZYDIS_MNEMONIC_NOP || decoded_.mnemonic == ZYDIS_MNEMONIC_INT3) {
            return padding;
        }
        switch (decoded_.meta.category) {
        case ZYDIS_CATEGORY_COND_BR: return branch;
        case ZYDIS_CATEGORY_UNCOND_BR: return is_immediate(0) ? jump : computed_jump;
        case ZYDIS_CATEGORY_CALL: return call;
        case ZYDIS_CATEGORY_RET: return stop;
        default: return decoded_.mnemonic == ZYDIS_MNEMONIC_UD2 ? stop : next;
        }
    }

    std::optional<Sum> sum_of(const ZydisDecodedOperand& operand) const {
        const auto& memory = operand.mem;
        if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || memory.type == ZYDIS_MEMOP_TYPE_VSIB ||
            memory.segment == ZYDIS_REGISTER_FS || memory.segment == ZYDIS_REGISTER_GS ||
            decoded_.address_width != 64) {
            return std::nullopt;
        }
        if (memory.base == ZYDIS_REGISTER_RIP) {
            const LinkAddress target = address_ + decoded_.length + memory.disp.value;
            return Sum{.is_link_address = true, .constant = static_cast<int64_t>(target)};
        }
        return Sum{.base = number_of(memory.base),
                   .index = number_of(memory.index),
                   .scale = std::max<int64_t>(memory.scale, 1),
                   .constant = memory.disp.value};
    }

    void add_effect(const ZydisDecodedOperand& operand, Operation& operation) const {
        const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && writes) {
            const Register number = number_of(operand.reg.value);
            if (number != kNoRegister) operation.written |= 1U << number;
        }
        const auto address = sum_of(operand);
        if (!address || operand.mem.type != ZYDIS_MEMOP_TYPE_MEM || operand.size < 8) return;
        if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && address->base == kRsp) return;
        // Neither a prefetch nor a repeated move has the width of what it touches.
        if (decoded_.meta.category == ZYDIS_CATEGORY_PREFETCH ||
            (decoded_.attributes & ZYDIS_ATTRIB_HAS_REP) != 0)
            return;
        const bool copies = writes && decoded_.mnemonic == ZYDIS_MNEMONIC_MOV;
        operation.accesses.push_back({.address = *address,
                                      .width = static_cast<uint16_t>(operand.size / 8),
                                      .is_store = writes,
                                      .stored = copies ? word(1) : kNoRegister});
    }

    // The arithmetic that addresses are made with.
    std::optional<Assignment> assignment() const {
        using enum Assignment::Kind;
        const Register to = general(0), from = general(1);
        if (to == kNoRegister) return std::nullopt;
        const bool is_wide = word(0) != kNoRegister;
        const auto is = [&](Sum of) { return Assignment{to, is_wide ? sum : narrow_sum, of}; };
        const size_t last = decoded_.operand_count_visible - 1;
        const bool has_constant = is_immediate(last);
        const int64_t constant = has_constant ? operands_[last].imm.value.s : 0;
        const bool has_from = from != kNoRegister;

        if (decoded_.meta.category == ZYDIS_CATEGORY_CMOV && has_from) {
            return Assignment{to, either, {to, from}};
        }
        switch (decoded_.mnemonic) {
        case ZYDIS_MNEMONIC_MOV:
            if (has_constant) return is({.constant = constant});
            if (has_from) return is({from});
            if (const auto address = sum_of(operands_[1]); address && is_wide) {
                return Assignment{to, load, *address};
            }
            break;
        case ZYDIS_MNEMONIC_MOVSXD:
            if (has_from) return Assignment{to, narrow_sum, {from}};
            break;
        case ZYDIS_MNEMONIC_LEA:
            if (const auto address = sum_of(operands_[1])) return is(*address);
            break;
        case ZYDIS_MNEMONIC_ADD:
            if (has_constant) return is({.base = to, .constant = constant});
            if (has_from) return is({to, from});
            if (const auto address = sum_of(operands_[1]); address && is_wide) {
                return Assignment{to, plus_load, *address};
            }
            break;
        case ZYDIS_MNEMONIC_SUB:
            if (has_constant) return is({.base = to, .constant = -constant});
            if (has_from) return is({.base = to, .index = from, .scale = -1});
            break;
        case ZYDIS_MNEMONIC_INC: return is({.base = to, .constant = 1});
        case ZYDIS_MNEMONIC_DEC: return is({.base = to, .constant = -1});
        case ZYDIS_MNEMONIC_NEG: return is({.index = to, .scale = -1});
        case ZYDIS_MNEMONIC_XOR:
            if (from == to) return is({});
            break;
        case ZYDIS_MNEMONIC_SHL:
            if (has_constant)
                return is({.index = to, .scale = int64_t{1} << (constant & (is_wide ? 63 : 31))});
            break;
        case ZYDIS_MNEMONIC_IMUL:
            if (has_constant && has_from) return is({.index = from, .scale = constant});
            if (has_constant) return Assignment{to, multiple, {.scale = constant}};
            if (has_from) return Assignment{to, product, {to, from}};
            break;
        case ZYDIS_MNEMONIC_AND:
            if (has_constant) {
                return Assignment{
                    to, multiple, {.scale = constant & wrapping_product(constant, -1)}};
            }
            break;
        default: break;
        }
        return std::nullopt;
    }

    LinkAddress address_{};
    ZydisDecodedInstruction decoded_{};
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands_{};
};

}  // namespace

void decode_x86_64(LinkAddress start, Bytes code, std::vector<Operation>& operations) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    X86Instruction instruction;
    for (size_t at = 0;
         at < code.size() && instruction.decode(decoder, start + at, code.subspan(at));
         at += operations.back().size) {
        operations.push_back(instruction.operation());
    }
}

}  // namespace numatop::sym::types
