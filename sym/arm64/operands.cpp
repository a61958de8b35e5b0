// Capstone 4 often errs in whether an operand is read or written, and in whether a base is written
// back. Both follow from the mnemonic and the order of the operands.

#include <span>

#include "sym/arm64/capstone.h"

namespace numatop::sym::arm64 {
namespace {

using Operands = std::span<const cs_arm64_op>;

struct SizedRegister {
    Register reg = kZero;
    uint8_t bytes = 8;
};

std::optional<SizedRegister> sized_register(arm64_reg name) {
    struct Bank {
        arm64_reg first, last;
        SizedRegister start;
    };
    static constexpr std::array<Bank, 14> kBanks{{
        {ARM64_REG_X0, ARM64_REG_X28, {0, 8}},
        {ARM64_REG_W0, ARM64_REG_W30, {0, 4}},
        {ARM64_REG_X29, ARM64_REG_X29, {29, 8}},
        {ARM64_REG_X30, ARM64_REG_X30, {kLink, 8}},
        {ARM64_REG_SP, ARM64_REG_SP, {kStackPointer, 8}},
        {ARM64_REG_WSP, ARM64_REG_WSP, {kStackPointer, 4}},
        {ARM64_REG_XZR, ARM64_REG_XZR, {kZero, 8}},
        {ARM64_REG_WZR, ARM64_REG_WZR, {kZero, 4}},
        {ARM64_REG_B0, ARM64_REG_B31, {kFirstVector, 1}},
        {ARM64_REG_H0, ARM64_REG_H31, {kFirstVector, 2}},
        {ARM64_REG_S0, ARM64_REG_S31, {kFirstVector, 4}},
        {ARM64_REG_D0, ARM64_REG_D31, {kFirstVector, 8}},
        {ARM64_REG_Q0, ARM64_REG_Q31, {kFirstVector, 16}},
        {ARM64_REG_V0, ARM64_REG_V31, {kFirstVector, 16}},
    }};
    for (const auto& [first, last, start] : kBanks) {
        if (name >= first && name <= last)
            return SizedRegister{static_cast<Register>(start.reg + (int{name} - int{first})),
                                 start.bytes};
    }
    return std::nullopt;
}

// A register, extended and shifted as the operand says.
Input modified(arm64_reg name, const cs_arm64_op& operand) {
    const auto [reg, bytes] = sized_register(name).value_or(SizedRegister{kFirstVector});
    Input input{.reg = reg, .bits = static_cast<uint8_t>(8 * bytes)};
    if (operand.ext != ARM64_EXT_INVALID) {
        input.bits = 8 << (operand.ext - ARM64_EXT_UXTB) % 4;
        input.is_signed = operand.ext >= ARM64_EXT_SXTB;
    }
    const unsigned count = operand.shift.value % 64;
    if (operand.shift.type == ARM64_SFT_LSR || operand.shift.type == ARM64_SFT_ASR) {
        input.dropped_bits = count;
        input.is_signed = operand.shift.type == ARM64_SFT_ASR;
    } else if (operand.shift.type == ARM64_SFT_LSL) {
        input.factor = static_cast<int64_t>(uint64_t{1} << count);
    }
    return input;
}

// Of each register's part.
uint8_t bytes_moved(std::string_view name, const cs_arm64_op& data, Encoding code) {
    if (name[2] >= '1' && name[2] <= '4') {  // NEON's structures: whole vectors, or one lane
        if (!code.bit(24)) return code.bit(30) ? 16 : 8;
        const int scale = code.field(14, 2);
        return 1 << (scale < 2 ? scale : scale == 2 ? 2 + code.field(10, 1) : code.field(10, 2));
    }
    if (name.ends_with('b')) return 1;
    if (name.ends_with('h')) return 2;
    if (name.ends_with("sw")) return 4;
    return sized_register(data.reg).value_or(SizedRegister{}).bytes;
}

void set_address(Memory& memory, Operands from_address, std::string_view text) {
    const cs_arm64_op& operand = from_address.front();
    if (operand.type == ARM64_OP_IMM) {  // a literal
        memory.base = kPc;
        memory.offset = {.constant = operand.imm};
        return;
    }
    memory.base = sized_register(operand.mem.base).value_or(SizedRegister{}).reg;
    memory.offset = operand.mem.index != ARM64_REG_INVALID ? modified(operand.mem.index, operand)
                                                           : Input{.constant = operand.mem.disp};
    if (text.ends_with('!')) {
        memory.indexing = Memory::Indexing::pre;
    } else if (!text.ends_with(']')) {
        memory.indexing = Memory::Indexing::post;
        if (from_address.size() > 1) {
            memory.offset = input_of(from_address[1]);
        } else if (operand.mem.disp == 0) {
            memory.offset.constant = int64_t{memory.bytes} * memory.parts;
        }
    }
}

Instruction load_or_store(const cs_insn& disassembled, Operands operands, Encoding code) {
    const std::string_view name = disassembled.mnemonic;
    Instruction instruction{.work = Work::move};
    Memory memory{.loads = name.starts_with("ld"),
                  .stores = name.starts_with("st"),
                  .is_atomic = name.find('x') != name.npos};
    const auto address =
        std::min(std::ranges::find(operands, ARM64_OP_MEM, &cs_arm64_op::type), operands.end() - 1);
    Operands data(operands.begin(), address);
    if (memory.stores && memory.is_atomic && !data.empty()) {  // whether it succeeded
        instruction.written.set(register_of(data.front()).value_or(kZero));
        data = data.subspan(1);
    }
    if ((memory.loads || memory.stores) && !data.empty()) {
        memory.bytes = bytes_moved(name, data.front(), code);
        memory.parts = data.size();
        for (size_t i = 0; i < data.size(); ++i) {
            const Register reg = register_of(data[i]).value_or(kZero);
            (memory.loads ? instruction.written : instruction.read).set(reg);
            if (i < memory.data.size()) memory.data[i] = reg;
        }
    }
    set_address(memory, {address, operands.end()}, disassembled.op_str);
    instruction.memory = memory;
    return instruction;
}

Work work_of(std::string_view name) {
    const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
    if (has("div") || has("sqrt")) return Work::division;
    if (has("mov")) return Work::move;
    const bool multiplies = has("mul") || has("madd") || has("msub") || has("ml");
    return multiplies || name.starts_with('f') || has("crc") || has("aes") ? Work::multiplication
                                                                           : Work::simple;
}

}  // namespace

std::optional<Register> register_of(const cs_arm64_op& operand) {
    const auto sized = operand.type == ARM64_OP_REG ? sized_register(operand.reg) : std::nullopt;
    return sized ? std::optional(sized->reg) : std::nullopt;
}

Input input_of(const cs_arm64_op& operand) {
    if (operand.type == ARM64_OP_REG) return modified(operand.reg, operand);
    const unsigned count = operand.shift.type == ARM64_SFT_LSL ? operand.shift.value % 64 : 0;
    return {.constant = static_cast<int64_t>(static_cast<uint64_t>(operand.imm) << count)};
}

Instruction instruction_from(const cs_insn& disassembled, Encoding code) {
    const cs_arm64& detail = disassembled.detail->arm64;
    const Operands operands(detail.operands, detail.op_count);
    const std::string_view name = disassembled.mnemonic;
    if (operands.empty()) return {};
    if (name.starts_with("ld") || name.starts_with("st") || name.starts_with("prf"))
        return load_or_store(disassembled, operands, code);

    Instruction instruction{.arithmetic = arithmetic_of(disassembled), .work = work_of(name)};
    const bool compares =
        name.ends_with("cmp") || name.ends_with("cmpe") || name.ends_with("cmn") || name == "tst";
    const bool has_result = !compares && control_of(code.word).flow == Flow::next;
    const bool accumulates =
        name == "movk" || name.starts_with("bf") || name.ends_with("mla") || name.ends_with("mls");
    for (const cs_arm64_op& operand : operands) {
        const Register reg = register_of(operand).value_or(kZero);
        const bool is_result = has_result && &operand == operands.data();
        if (is_result) instruction.written.set(reg);
        if (!is_result || accumulates) instruction.read.set(reg);
    }
    instruction.written[kFlags] = compares || detail.update_flags;
    instruction.read[kFlags] = detail.cc != ARM64_CC_INVALID;
    return instruction;
}

}  // namespace numatop::sym::arm64
