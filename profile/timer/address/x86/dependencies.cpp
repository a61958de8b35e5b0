#include <string_view>

#include "profile/timer/address/x86/symbolic_cpu.h"

namespace numatop::timer::x86 {
namespace {

static_assert(ZYDIS_REGISTER_MAX_VALUE < Dependencies::kRegisterLimit);

int cycles_of(const Instruction& instruction) {
    const std::string_view name = ZydisMnemonicGetString(instruction.decoded.mnemonic);
    const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
    if (has("div") || has("sqrt")) return Dependencies::kDivisionCycles;
    if (name.starts_with("mov") || name.starts_with("vmov")) return 0;
    const auto element = instruction.operands[0].element_type;
    const bool is_real =
        element == ZYDIS_ELEMENT_TYPE_FLOAT32 || element == ZYDIS_ELEMENT_TYPE_FLOAT64;
    return is_real || has("mul") || has("crc") || has("aes") ? Dependencies::kMultiplicationCycles
                                                             : 1;
}

// Branches are predicted, and the stack pointer is kept apart from the dataflow.
bool carries_data(const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetClass(operand.reg.value) != ZYDIS_REGCLASS_IP &&
           operand.reg.value != ZYDIS_REGISTER_RSP;
}

bool clears_register(const Instruction& instruction) {
    const auto& operands = instruction.operands;
    return (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_XOR ||
            instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PXOR) &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == operands[1].reg.value;
}

uint16_t whole_register(ZydisRegister name) {
    const auto whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole != ZYDIS_REGISTER_NONE ? whole : name;
}

}  // namespace

Dependencies dependencies_of(const Instruction& instruction) {
    Dependencies found{static_cast<const Outline&>(instruction)};
    for (const auto& operand : operands_of(instruction)) {
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
            found.address.push_back(whole_register(operand.mem.base));
            found.address.push_back(whole_register(operand.mem.index));
        }
        if (!carries_data(operand)) continue;
        if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0 &&
            !clears_register(instruction))
            found.read.push_back(whole_register(operand.reg.value));
        if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0)
            found.written.push_back(whole_register(operand.reg.value));
    }
    const auto& first = instruction.operands[0];
    found.cycles = cycles_of(instruction);
    found.touches_memory = touches_memory(instruction);
    found.only_stores =
        first.type == ZYDIS_OPERAND_TYPE_MEMORY && first.actions == ZYDIS_OPERAND_ACTION_WRITE;
    found.is_atomic = (instruction.decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0;
    return found;
}

}  // namespace numatop::timer::x86
