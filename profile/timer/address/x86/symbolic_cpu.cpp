#include "profile/timer/address/x86/symbolic_cpu.h"

#include <algorithm>

namespace numatop::timer::x86 {
namespace {

enum RegisterIndex : uint8_t { kAx, kCx, kDx, kBx, kSp, kBp, kSi, kDi, kR8, kR9, kR10, kR11 };
constexpr std::array<uint8_t, 16> kPerfNumbers{0,  2,  3,  1,  7,  6,  4,  5,
                                               16, 17, 18, 19, 20, 21, 22, 23};

// Nothing for all but the sixteen general registers and their parts.
std::optional<size_t> index_of(ZydisRegister name) {
    const auto whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
    return whole - ZYDIS_REGISTER_RAX;
}

bool is_written(const ZydisDecodedOperand& operand) {
    return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

bool is_memory(const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
           (operand.mem.type == ZYDIS_MEMOP_TYPE_MEM || operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB);
}

bool is_implicit_stack(const ZydisDecodedOperand& operand) {
    return operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
           index_of(operand.mem.base) == kSp;
}

std::optional<Operation> plain_operation(ZydisMnemonic mnemonic) {
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADD: return Operation::add;
    case ZYDIS_MNEMONIC_SUB: return Operation::subtract;
    case ZYDIS_MNEMONIC_AND: return Operation::bit_and;
    case ZYDIS_MNEMONIC_OR: return Operation::bit_or;
    case ZYDIS_MNEMONIC_XOR: return Operation::bit_xor;
    default: return std::nullopt;
    }
}

}  // namespace

bool touches_memory(const Instruction& instruction) {
    return instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP &&
           std::ranges::any_of(operands_of(instruction), is_memory);
}

SymbolicCpu::SymbolicCpu(ValueGraph& graph, CodePosition sampled_pc, const Code& code)
    : graph_(&graph),
      sampled_pc_(sampled_pc),
      is_32_bit_(code.decoder().is_32_bit()),
      pc_(graph.sampled(perf::kX86Registers.pc)) {
    for (Value& value : registers_) value = graph.unknown();
}

void SymbolicCpu::reach_sample() {
    for (size_t i = 0; i < registers_.size(); ++i) graph_->observe(registers_[i], kPerfNumbers[i]);
}

MemoryAccesses SymbolicCpu::execute(const Instruction& instruction) {
    const MemoryAccesses accesses = accesses_of(instruction);
    const auto& first = instruction.operands[0];
    const auto before = registers_;
    if (multiply_or_divide(instruction)) return accesses;

    const auto result = result_of(instruction);
    forget_outputs(instruction);
    if (result && first.type == ZYDIS_OPERAND_TYPE_REGISTER) write(first.reg.value, *result);

    const uint64_t bytes = instruction.decoded.operand_width / 8;
    switch (instruction.decoded.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        registers_[kSp] = graph_->apply(Operation::subtract, before[kSp], bytes);
        break;
    case ZYDIS_MNEMONIC_POP:
        registers_[kSp] = graph_->apply(Operation::add, before[kSp], bytes);
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        registers_[kSp] = graph_->apply(Operation::add, before[kBp], bytes);
        break;
    case ZYDIS_MNEMONIC_CALL:
        registers_[kSp] = before[kSp];
        for (const auto scratch : {kAx, kCx, kDx, kSi, kDi, kR8, kR9, kR10, kR11}) {
            registers_[scratch] = graph_->unknown();
        }
        break;
    default: break;
    }
    // One step upwards stands for all of a repeat: seen from behind, that is its last element.
    if (instruction.decoded.meta.category == ZYDIS_CATEGORY_STRINGOP) {
        for (const auto& operand : operands_of(instruction)) {
            const auto index = is_memory(operand) ? index_of(operand.mem.base) : std::nullopt;
            if (index) registers_[*index] = graph_->apply(Operation::add, before[*index], bytes);
        }
    }
    return accesses;
}

std::optional<Value> SymbolicCpu::pointer_loaded_by(const Instruction& instruction) const {
    const auto& first = instruction.operands[0];
    if (instruction.decoded.mnemonic != ZYDIS_MNEMONIC_MOV ||
        first.type != ZYDIS_OPERAND_TYPE_REGISTER || first.size != word_bits()) {
        return std::nullopt;
    }
    const auto index = index_of(first.reg.value);
    return index ? std::optional(registers_[*index]) : std::nullopt;
}

MemoryAccesses SymbolicCpu::accesses_of(const Instruction& instruction) {
    MemoryAccesses accesses;
    if (!touches_memory(instruction)) return accesses;
    for (const auto& operand : operands_of(instruction)) {
        // In `push [x]` and `call [x]`, it is not the stack that is slow.
        if (!is_memory(operand) || (!accesses.empty() && is_implicit_stack(operand))) continue;
        accesses.push_back(access_through(instruction, operand));
    }
    return accesses;
}

MemoryAccess SymbolicCpu::access_through(const Instruction& instruction,
                                         const ZydisDecodedOperand& operand) {
    const auto& memory = operand.mem;
    // Zydis has already scaled the compressed displacements of AVX-512.
    MemoryAccess access{.place = {.scale = memory.scale, .displacement = memory.disp.value},
                        .is_store = is_written(operand)};
    MemoryAccess::Place& place = access.place;
    const auto base = index_of(memory.base);
    if (base) place.base = registers_[*base];
    if (const auto index = index_of(memory.index)) place.index = registers_[*index];
    if (memory.base == ZYDIS_REGISTER_RIP || memory.base == ZYDIS_REGISTER_EIP) {
        place.base = pc_;
        place.displacement += instruction.end() - sampled_pc_;
    }
    if (is_implicit_stack(operand) && access.is_store) place.displacement = -(operand.size / 8);

    // A sample does not hold the base of either segment.
    const bool is_thread_local =
        memory.type != ZYDIS_MEMOP_TYPE_AGEN &&
        (memory.segment == ZYDIS_REGISTER_FS || memory.segment == ZYDIS_REGISTER_GS);
    if (memory.type == ZYDIS_MEMOP_TYPE_VSIB) {
        access.kind = MemoryAccess::Kind::scattered;
    } else if (is_thread_local || (!place.index && (!base || base == kSp))) {
        access.kind = MemoryAccess::Kind::fixed;
    }
    if (is_thread_local || access.kind == MemoryAccess::Kind::scattered) {
        access.address = graph_->unknown();
        return access;
    }

    Value address = place.base ? *place.base : graph_->constant(0);
    if (place.index) {
        const Value scaled = graph_->apply(Operation::multiply, *place.index, memory.scale);
        address = graph_->apply(Operation::add, address, scaled);
    }
    if (place.displacement != 0)
        address = graph_->apply(Operation::add, address, place.displacement);
    access.address = graph_->low_bits(address, instruction.decoded.address_width);
    return access;
}

// What the instruction leaves in its first operand.
std::optional<Value> SymbolicCpu::result_of(const Instruction& instruction) {
    const ZydisMnemonic mnemonic = instruction.decoded.mnemonic;
    const auto& first = instruction.operands[0];
    const auto& second = instruction.operands[1];
    if (const auto operation = plain_operation(mnemonic)) {
        const Value left = read(first);
        const Value right = read(second);
        const bool clears = *operation == Operation::bit_xor || *operation == Operation::subtract;
        return clears && left == right ? graph_->constant(0)
                                       : graph_->apply(*operation, left, right);
    }

    // Of `op a, b` these are a and b; of `op a, b, c` they are b and c.
    const bool has_three = instruction.decoded.operand_count_visible == 3;
    const auto& left = instruction.operands[has_three ? 1 : 0];
    const auto& right = instruction.operands[has_three ? 2 : 1];
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV: return read(second);
    case ZYDIS_MNEMONIC_MOVZX: return zero_extended(second);
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE: return sign_extended(second);
    case ZYDIS_MNEMONIC_LEA: return access_through(instruction, second).address;
    case ZYDIS_MNEMONIC_INC: return graph_->apply(Operation::add, read(first), 1);
    case ZYDIS_MNEMONIC_DEC: return graph_->apply(Operation::subtract, read(first), 1);
    case ZYDIS_MNEMONIC_NEG: return graph_->apply(Operation::multiply, read(first), UINT64_MAX);
    case ZYDIS_MNEMONIC_NOT: return graph_->apply(Operation::bit_xor, read(first), UINT64_MAX);
    case ZYDIS_MNEMONIC_IMUL:
        if (instruction.decoded.operand_count_visible == 1) return std::nullopt;
        return graph_->apply(Operation::multiply, read(left), read(right));
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHLX:
        return graph_->apply(Operation::shift_left, read(left), shift_count(right, left.size));
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SHRX:
        return graph_->apply(Operation::shift_right, zero_extended(left),
                             shift_count(right, left.size));
    case ZYDIS_MNEMONIC_SAR:
    case ZYDIS_MNEMONIC_SARX:
        return graph_->apply(Operation::shift_right_signed, sign_extended(left),
                             shift_count(right, left.size));
    case ZYDIS_MNEMONIC_ROL:
    case ZYDIS_MNEMONIC_ROR:
    case ZYDIS_MNEMONIC_RORX:
        if (right.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return std::nullopt;
        return rotated_left(
            left, mnemonic == ZYDIS_MNEMONIC_ROL ? right.imm.value.u : -right.imm.value.u);
    default: return std::nullopt;
    }
}

// The unsigned forms that write both rdx and rax, as `index % size` compiles to.
bool SymbolicCpu::multiply_or_divide(const Instruction& instruction) {
    const bool divides = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_DIV;
    if (!divides && instruction.decoded.mnemonic != ZYDIS_MNEMONIC_MUL) return false;
    const unsigned bits = instruction.operands[0].size;
    if (bits < 32) return false;

    const Value left = graph_->low_bits(registers_[kAx], bits);
    const Value right = zero_extended(instruction.operands[0]);
    // Compilers clear rdx before they divide, except in arithmetic wider than a register.
    const Value low = graph_->apply(divides ? Operation::divide : Operation::multiply, left, right);
    registers_[kAx] = graph_->low_bits(low, bits);
    if (divides) {
        registers_[kDx] = graph_->apply(Operation::remainder, left, right);
    } else {
        registers_[kDx] = bits == 64 ? graph_->apply(Operation::multiply_high, left, right)
                                     : graph_->apply(Operation::shift_right, low, bits);
    }
    return true;
}

void SymbolicCpu::forget_outputs(const Instruction& instruction) {
    for (const auto& operand : operands_of(instruction)) {
        if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || !is_written(operand)) continue;
        if (const auto index = index_of(operand.reg.value)) registers_[*index] = graph_->unknown();
    }
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL) registers_[kAx] = graph_->unknown();
}

Value SymbolicCpu::shift_count(const ZydisDecodedOperand& operand, unsigned bits) {
    return bits == 64 ? read(operand) : graph_->low_bits(read(operand), 5);
}

Value SymbolicCpu::rotated_left(const ZydisDecodedOperand& operand, uint64_t count) {
    const Value value = zero_extended(operand);
    count %= operand.size;
    return graph_->apply(Operation::bit_or, graph_->apply(Operation::shift_left, value, count),
                         graph_->apply(Operation::shift_right, value, operand.size - count));
}

Value SymbolicCpu::read(const ZydisDecodedOperand& operand) {
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return graph_->constant(operand.imm.value.u);
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return graph_->unknown();
    const auto index = index_of(operand.reg.value);
    if (!index) return graph_->unknown();
    const bool is_high_byte =
        operand.reg.value >= ZYDIS_REGISTER_AH && operand.reg.value <= ZYDIS_REGISTER_BH;
    return is_high_byte ? graph_->apply(Operation::shift_right, registers_[*index], 8)
                        : registers_[*index];
}

Value SymbolicCpu::zero_extended(const ZydisDecodedOperand& operand) {
    return graph_->low_bits(read(operand), operand.size);
}

Value SymbolicCpu::sign_extended(const ZydisDecodedOperand& operand) {
    return graph_->sign_extended(read(operand), operand.size);
}

// A write to a register's low 8 or 16 bits is not modelled.
void SymbolicCpu::write(ZydisRegister name, Value value) {
    const auto index = index_of(name);
    const unsigned bits = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (index && bits >= 32)
        registers_[*index] = bits < word_bits() ? graph_->low_bits(value, bits) : value;
}

}  // namespace numatop::timer::x86
