#include "sym/arm64/instruction.h"

#include <absl/container/flat_hash_map.h>

#include "sym/arm64/capstone.h"

namespace numatop::sym::arm64 {
namespace {

Instruction unknown_instruction(Encoding code) {
    Instruction instruction;
    const bool works_on_vectors = code.matches(0x1e000000, 0x0e000000);
    instruction.written.set(works_on_vectors ? kFirstVector + code.field(0, 5) : code.rt());
    if (code.matches(0x0a000000, 0x08000000)) {
        instruction.memory = {.indexing = Memory::Indexing::unknown, .loads = true};
        instruction.written.set(code.rn()).set(code.rm()).set(code.general(10));
    }
    return instruction;
}

Instruction decode_afresh(Encoding code) {
    Instruction instruction;
    if (const auto extension = decode_extension(code)) {
        instruction = extension->instruction;
    } else if (const cs_insn* disassembled = disassemble(code.word, LinkAddress{})) {
        instruction = instruction_from(*disassembled, code);
    } else {
        instruction = unknown_instruction(code);
    }
    static_cast<Control&>(instruction) = control_of(code.word);
    if (instruction.flow == Flow::call) instruction.written = kLostInCalls;
    instruction.read.reset(kZero);
    instruction.written.reset(kZero);
    return instruction;
}

}  // namespace

Control control_of(uint32_t word) {
    const Encoding code{word};
    const auto to = [&](Flow flow, int lowest, int bits) {
        return Control{flow, code.signed_field(lowest, bits) * kInstructionBytes};
    };
    if (code.matches(0x7c000000, 0x14000000))
        return to(code.bit(31) ? Flow::call : Flow::jump, 0, 26);
    if (code.matches(0xff000000, 0x54000000) || code.matches(0x7e000000, 0x34000000))
        return to(Flow::branch, 5, 19);
    if (code.matches(0x7e000000, 0x36000000)) return to(Flow::branch, 5, 14);
    if (code.matches(0xfe000000, 0xd6000000)) {  // through a register, signed or not
        const int kind = code.field(21, 3);
        return {kind == 0 ? Flow::computed_jump : kind == 1 ? Flow::call : Flow::stop};
    }
    const bool traps = code.matches(0xffe0001f, 0xd4200000) || code.matches(0xffff0000, 0);
    return {traps ? Flow::stop : word == 0xd503201f ? Flow::padding : Flow::next};
}

// Capstone prints every instruction that it decodes, and a search meets the same ones many times.
Instruction decode(uint32_t word) {
    constexpr size_t kMostRemembered = 7 << 10;
    thread_local absl::flat_hash_map<uint32_t, Instruction> known;
    if (known.size() >= kMostRemembered) known.clear();
    const auto [it, is_new] = known.try_emplace(word);
    if (is_new) it->second = decode_afresh({word});
    return it->second;
}

std::string assembly_of(uint32_t word, LinkAddress address) {
    if (auto extension = decode_extension({word}); extension && !extension->text.empty())
        return std::move(extension->text);
    const cs_insn* known = disassemble(word, address);
    if (known == nullptr) return fmt::format(".inst {:#010x}", word);
    const std::string_view operands = known->op_str;
    return fmt::format("{}{}{}", known->mnemonic, operands.empty() ? "" : " ", operands);
}

}  // namespace numatop::sym::arm64
