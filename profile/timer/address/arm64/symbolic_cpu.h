#pragma once

#include "profile/timer/address/arm64/decoder.h"
#include "profile/timer/address/memory_access.h"

namespace numatop::timer::arm64 {

// Runs arm64 instructions on terms, as x86::SymbolicCpu does x86's.
class SymbolicCpu {
public:
    using Code = CodeMap<Decoder>;
    using Instruction = arm64::Instruction;
    static constexpr bool kCallsTouchTheStack = false;

    SymbolicCpu(ValueGraph& graph, CodePosition sampled_pc, const Code& code);

    void reach_sample();
    MemoryAccesses execute(const Instruction& instruction);
    std::optional<Value> pointer_loaded_by(const Instruction& instruction) const;

private:
    using Register = sym::arm64::Register;

    // Of the last instruction, where it moved its base by another register.
    struct Step {
        Value base_before{};
        Register base = 0, by = 0;
    };

    MemoryAccess access(const Instruction& instruction);
    Value result_of(const sym::arm64::Arithmetic& arithmetic);
    Value read(Register reg);
    Value unscaled(const sym::arm64::Input& input);
    Value read(const sym::arm64::Input& input);
    Value plus(Value value, const sym::arm64::Input& input);

    ValueGraph* graph_;
    CodePosition sampled_pc_;
    CodePosition position_ = 0;
    std::optional<Step> step_;
    std::array<Value, sym::arm64::kGeneralRegisters> registers_{};
};

}  // namespace numatop::timer::arm64
