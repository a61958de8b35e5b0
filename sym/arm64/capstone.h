#pragma once

#include <capstone/capstone.h>

#include "sym/arm64/encoding.h"

namespace numatop::sym::arm64 {

// Null where Capstone does not know the word. It lasts until this thread's next call.
const cs_insn* disassemble(uint32_t word, LinkAddress address);

// For an instruction that was disassembled at address 0.
Instruction instruction_from(const cs_insn& disassembled, Encoding code);

// Nothing for the operands that are not general or vector registers.
std::optional<Register> register_of(const cs_arm64_op& operand);
Input input_of(const cs_arm64_op& operand);
std::optional<Arithmetic> arithmetic_of(const cs_insn& disassembled);

}  // namespace numatop::sym::arm64
