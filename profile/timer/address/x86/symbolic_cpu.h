#pragma once

#include <array>
#include <optional>

#include "profile/timer/address/memory_access.h"
#include "profile/timer/address/overlap.h"
#include "profile/timer/address/x86/decoder.h"

namespace numatop::timer::x86 {

bool touches_memory(const Instruction& instruction);
Dependencies dependencies_of(const Instruction& instruction);

// Runs x86 instructions on values that are terms instead of numbers. It models the integer
// arithmetic that addresses are made with; whatever else an instruction writes becomes unknown.
// A copy follows another path, and shares the graph.
class SymbolicCpu {
public:
    using Code = CodeMap<Decoder>;
    using Instruction = x86::Instruction;
    static constexpr bool kCallsTouchTheStack = true;

    // `sampled_pc` is the position whose run-time address the sample holds.
    SymbolicCpu(ValueGraph& graph, CodePosition sampled_pc, const Code& code);

    // Says that the registers are now as the sample has them.
    void reach_sample();

    // A call runs to its return.
    MemoryAccesses execute(const Instruction& instruction);

    // The value that `instruction`, just executed, loaded into a register, if it may be a pointer.
    std::optional<Value> pointer_loaded_by(const Instruction& instruction) const;

private:
    MemoryAccesses accesses_of(const Instruction& instruction);
    MemoryAccess access_through(const Instruction& instruction, const ZydisDecodedOperand& operand);
    std::optional<Value> result_of(const Instruction& instruction);
    bool multiply_or_divide(const Instruction& instruction);
    void forget_outputs(const Instruction& instruction);
    Value shift_count(const ZydisDecodedOperand& operand, unsigned bits);
    Value rotated_left(const ZydisDecodedOperand& operand, uint64_t count);

    // Bits above the operand's width are arbitrary, unless it is extended.
    Value read(const ZydisDecodedOperand& operand);
    Value zero_extended(const ZydisDecodedOperand& operand);
    Value sign_extended(const ZydisDecodedOperand& operand);
    void write(ZydisRegister name, Value value);

    unsigned word_bits() const { return is_32_bit_ ? 32 : 64; }

    ValueGraph* graph_;
    CodePosition sampled_pc_;
    bool is_32_bit_;
    Value pc_;
    std::array<Value, 16> registers_{};  // in the order of their encoding
};

}  // namespace numatop::timer::x86
