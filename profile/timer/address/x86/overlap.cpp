// While the oldest instruction waits for memory, the core goes on with those behind it, until its
// window is full. The time that they would have taken anyway is no loss, although the samples land
// on the access. That time is estimated here, from the longest chain of dependencies in the window.

#include "profile/timer/address/x86/overlap.h"

#include <algorithm>
#include <string_view>

#include "profile/timer/address/x86/symbolic_cpu.h"

namespace numatop::timer::x86 {
namespace {

// Round figures for the server cores of the last ten years. Only their ratios matter.
constexpr int kWindowInstructions = 256;
constexpr int kMostDependents = 64;           // that the schedulers hold
constexpr float kMissCycles = 850;            // with its walk of the page tables
constexpr float kCyclesPerMissingStore = 24;  // at which a full store buffer drains
constexpr int kCachedLoadCycles = 4;

int cycles_of(const Instruction& instruction) {
    const std::string_view name = ZydisMnemonicGetString(instruction.decoded.mnemonic);
    const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
    if (has("div") || has("sqrt")) return 14;
    if (name.starts_with("mov") || name.starts_with("vmov")) return 0;
    const auto element = instruction.operands[0].element_type;
    const bool is_real =
        element == ZYDIS_ELEMENT_TYPE_FLOAT32 || element == ZYDIS_ELEMENT_TYPE_FLOAT64;
    return is_real || has("mul") || has("crc") || has("aes") ? 3 : 1;
}

// When each register would be ready if every load hit the cache.
class Dataflow {
public:
    struct Timing {
        int ready = 0;
        bool depends_on_miss = false;

        void include(const Timing& input) {
            ready = std::max(ready, input.ready);
            depends_on_miss |= input.depends_on_miss;
        }
    };

    Timing address_of(const Instruction& instruction) {
        Timing timing;
        for (const auto& operand : operands_of(instruction)) {
            if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
            timing.include(timing_of(operand.mem.base));
            timing.include(timing_of(operand.mem.index));
        }
        return timing;
    }

    Timing execute(const Instruction& instruction, bool is_miss) {
        Timing timing = address_of(instruction);
        if (touches_memory(instruction)) timing.ready += kCachedLoadCycles;
        for (const auto& operand : operands_of(instruction)) {
            if (is_register(operand, ZYDIS_OPERAND_ACTION_MASK_READ) && !clears(instruction))
                timing.include(timing_of(operand.reg.value));
        }
        timing.ready += cycles_of(instruction);
        timing.depends_on_miss |= is_miss;
        for (const auto& operand : operands_of(instruction)) {
            if (is_register(operand, ZYDIS_OPERAND_ACTION_MASK_WRITE))
                timing_of(operand.reg.value) = timing;
        }
        return timing;
    }

private:
    // Branches are predicted, and the stack pointer is kept apart from the dataflow.
    static bool is_register(const ZydisDecodedOperand& operand, ZydisOperandActions actions) {
        return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && (operand.actions & actions) != 0 &&
               ZydisRegisterGetClass(operand.reg.value) != ZYDIS_REGCLASS_IP &&
               operand.reg.value != ZYDIS_REGISTER_RSP;
    }

    static bool clears(const Instruction& instruction) {
        const auto& operands = instruction.operands;
        return (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_XOR ||
                instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PXOR) &&
               operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               operands[0].reg.value == operands[1].reg.value;
    }

    Timing& timing_of(ZydisRegister name) {
        const auto whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
        return registers_[whole != ZYDIS_REGISTER_NONE ? whole : name];
    }

    std::array<Timing, ZYDIS_REGISTER_MAX_VALUE + 1> registers_{};
};

}  // namespace

float hidden_share(const CodeMap& code, const Instruction& slow) {
    if ((slow.decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0) return 0;
    Dataflow flow;
    flow.execute(slow, true);
    int cycles = 0, independent_cycles = 0, dependents = 0, rounds = 0;
    CodePosition position = slow.end();
    for (int count = 0; count < kWindowInstructions; ++count) {
        const auto next = code.at(position);
        if (!next || next->flow == Flow::call || next->flow == Flow::leave) break;
        if (touches_memory(*next) && flow.address_of(*next).depends_on_miss) break;
        rounds += position == slow.position ? 1 : 0;
        const Dataflow::Timing timing = flow.execute(*next, position == slow.position);
        // A branch on data that has not come is often guessed wrongly, and what follows is lost.
        if (timing.depends_on_miss && next->flow == Flow::branch) break;
        if (timing.depends_on_miss && rounds == 0 && ++dependents > kMostDependents) break;
        cycles = std::max(cycles, timing.ready);
        if (!timing.depends_on_miss)
            independent_cycles = std::max(independent_cycles, timing.ready);
        position = next->likely_successor();
    }
    // What depends on one miss is done during the next, if that is under way already.
    const auto work = static_cast<float>(rounds > 0 ? cycles : independent_cycles);
    // A store leaves the window before its line has come.
    const bool only_stores = slow.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                             slow.operands[0].actions == ZYDIS_OPERAND_ACTION_WRITE;
    const float miss = only_stores && rounds > 0
                           ? kCyclesPerMissingStore * static_cast<float>(rounds)
                           : kMissCycles;
    return std::min(work / miss, 1.F);
}

}  // namespace numatop::timer::x86
