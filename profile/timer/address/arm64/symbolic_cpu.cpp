#include "profile/timer/address/arm64/symbolic_cpu.h"

namespace numatop::timer::arm64 {
namespace {

namespace isa = sym::arm64;
using Indexing = isa::Memory::Indexing;

constexpr unsigned kPerfVectorGranules = 46;

Operation operation_of(isa::Arithmetic::Kind kind) {
    switch (kind) {
        using enum isa::Arithmetic::Kind;
    case add: return Operation::add;
    case multiply: return Operation::multiply;
    case multiply_high: return Operation::multiply_high;
    case divide: return Operation::divide;
    case bit_and: return Operation::bit_and;
    case bit_or: return Operation::bit_or;
    case bit_xor: return Operation::bit_xor;
    case shift_left: return Operation::shift_left;
    case shift_right: return Operation::shift_right;
    case shift_right_signed: return Operation::shift_right_signed;
    case either: break;
    }
    return Operation::unknown;
}

}  // namespace

SymbolicCpu::SymbolicCpu(ValueGraph& graph, CodePosition sampled_pc, const Code& /*code*/)
    : graph_(&graph), sampled_pc_(sampled_pc) {
    for (Value& value : registers_) value = graph.unknown();
}

void SymbolicCpu::reach_sample() {
    for (size_t reg = 0; reg < registers_.size(); ++reg) graph_->observe(registers_[reg], reg);
    if (step_) graph_->observe_difference(step_->base_before, step_->base, step_->by);
}

MemoryAccesses SymbolicCpu::execute(const Instruction& instruction) {
    const isa::Instruction& effects = instruction.effects;
    position_ = instruction.position;
    step_.reset();
    MemoryAccesses accesses;
    if (effects.memory) accesses.push_back(access(instruction));
    const auto result =
        effects.arithmetic ? std::optional(result_of(*effects.arithmetic)) : std::nullopt;
    for (size_t reg = 0; reg < registers_.size(); ++reg) {
        if (effects.written[reg]) registers_[reg] = graph_->unknown();
    }
    if (result) registers_[effects.arithmetic->to] = *result;
    return accesses;
}

std::optional<Value> SymbolicCpu::pointer_loaded_by(const Instruction& instruction) const {
    const auto& memory = instruction.effects.memory;
    if (!memory || !memory->loads || memory->bytes != sizeof(uint64_t)) return std::nullopt;
    // Of a pair, it is the one that replaced the base.
    const Register reg = memory->data[memory->data[1] == memory->base ? 1 : 0];
    return reg < registers_.size() ? std::optional(registers_[reg]) : std::nullopt;
}

MemoryAccess SymbolicCpu::access(const Instruction& instruction) {
    const isa::Memory& memory = *instruction.effects.memory;
    if (memory.indexing == Indexing::unknown)
        return {.kind = MemoryAccess::Kind::scattered, .address = graph_->unknown()};

    const isa::Input offset = memory.indexing == Indexing::post ? isa::Input{} : memory.offset;
    const Value base = read(memory.base), address = plus(base, offset);
    MemoryAccess found{.address = graph_->apply(Operation::bit_and, address, isa::kUntaggedBits),
                       .place = {.base = base, .displacement = offset.constant},
                       .is_store = memory.stores || memory.is_atomic};
    const bool has_index = offset.reg < isa::kGeneralRegisters;
    if (offset.reg != isa::kZero) found.place.scale = offset.factor;
    if (has_index) found.place.index = registers_[offset.reg];
    if (!has_index && (memory.base == isa::kStackPointer || instruction.touches_global))
        found.kind = MemoryAccess::Kind::fixed;

    if (!memory.writes_back() || memory.base >= registers_.size()) return found;
    const Register by = memory.offset.reg;
    if (by < isa::kGeneralRegisters && by != memory.base) step_ = {base, memory.base, by};
    registers_[memory.base] =
        memory.indexing == Indexing::pre ? address : plus(base, memory.offset);
    return found;
}

Value SymbolicCpu::result_of(const isa::Arithmetic& arithmetic) {
    const Operation operation = operation_of(arithmetic.kind);
    if (operation == Operation::unknown) return graph_->unknown();
    const Value left = read(arithmetic.left);
    const Value value = operation == Operation::add
                            ? plus(left, arithmetic.right)
                            : graph_->apply(operation, left, read(arithmetic.right));
    return graph_->low_bits(plus(value, arithmetic.addend), arithmetic.is_wide ? 64 : 32);
}

Value SymbolicCpu::read(Register reg) {
    if (reg < registers_.size()) return registers_[reg];
    if (reg == isa::kVectorGranules) return graph_->sampled(kPerfVectorGranules);
    if (reg != isa::kPc) return graph_->unknown();
    return plus(graph_->sampled(perf::kArm64Registers.pc), {.constant = position_ - sampled_pc_});
}

Value SymbolicCpu::unscaled(const isa::Input& input) {
    const Value whole = read(input.reg);
    const Value value = input.is_signed ? graph_->sign_extended(whole, input.bits)
                                        : graph_->low_bits(whole, input.bits);
    if (input.dropped_bits == 0) return value;
    return graph_->apply(input.is_signed ? Operation::shift_right_signed : Operation::shift_right,
                         value, input.dropped_bits);
}

Value SymbolicCpu::read(const isa::Input& input) {
    if (input.reg == isa::kZero) return graph_->constant(input.constant);
    Value value = unscaled(input);
    if (input.factor != 1) value = graph_->apply(Operation::multiply, value, input.factor);
    return input.constant == 0 ? value : graph_->apply(Operation::add, value, input.constant);
}

// A move keeps its value, so that the graph knows the two registers to be equal.
Value SymbolicCpu::plus(Value value, const isa::Input& input) {
    const bool is_zero = input.reg == isa::kZero && input.constant == 0;
    return is_zero ? value : graph_->apply(Operation::add, value, read(input));
}

}  // namespace numatop::timer::arm64
