#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <optional>

#include "profile/timer/address/formula.h"
#include "profile/timer/address/x86/code_map.h"

namespace numatop::timer::x86 {

struct MemoryAccess {
    enum class Kind : uint8_t {
        data,
        fixed,      // a stack slot, a global or a thread-local variable
        scattered,  // a vector gather or scatter, whose indexes no sample holds
    };

    // Equal for two operands that certainly name the same bytes.
    struct Place {
        std::optional<Value> base, index;
        uint8_t scale = 0;
        int64_t displacement = 0;
        bool operator==(const Place&) const = default;
    };

    Kind kind = Kind::data;
    Value address{};
    Place place;
    bool is_store = false;
};

// At most two: the source and destination of a string instruction.
using MemoryAccesses = absl::InlinedVector<MemoryAccess, 2>;

bool touches_memory(const Instruction& instruction);

// Runs x86 instructions on values that are terms instead of numbers. It models the integer
// arithmetic that addresses are made with; whatever else an instruction writes becomes unknown.
// A copy follows another path, and shares the graph.
class SymbolicCpu {
public:
    // `sampled_pc` is the position whose run-time address the sample holds.
    SymbolicCpu(ValueGraph& graph, CodePosition sampled_pc, bool is_32_bit);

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
    Value low_bits(Value value, unsigned bits);
    void write(ZydisRegister name, Value value);

    unsigned word_bits() const { return is_32_bit_ ? 32 : 64; }

    ValueGraph* graph_;
    CodePosition sampled_pc_;
    bool is_32_bit_;
    Value pc_;
    std::array<Value, 16> registers_{};  // in the order of their encoding
};

}  // namespace numatop::timer::x86
