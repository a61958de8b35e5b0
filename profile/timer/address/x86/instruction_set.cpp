#include "profile/timer/address/instruction_set.h"

#include "profile/timer/address/inquiry.h"
#include "profile/timer/address/x86/kernel_copy.h"
#include "profile/timer/address/x86/symbolic_cpu.h"

namespace numatop::timer {
namespace {

class X86 final : public InquiringInstructionSet<x86::SymbolicCpu, x86::Decoder> {
public:
    X86(bool is_32_bit, Skid skid) : InquiringInstructionSet(x86::Decoder(is_32_bit), skid) {}

    RecoveredAccess kernel_copy_in(const perf::Sample& sample) const override {
        return x86::kernel_copy_in(sample);
    }

    bool may_hold(Condition condition, const perf::UserRegisters& registers) const override {
        const auto flags = registers.get(perf::kX86Flags);
        return !flags || x86::holds(condition, *flags);
    }
};

}  // namespace

const InstructionSet& x86_instructions(bool is_32_bit, Skid skid) {
    static const X86 kSets[2][2] = {{{false, Skid::next_instruction}, {false, Skid::none}},
                                    {{true, Skid::next_instruction}, {true, Skid::none}}};
    return kSets[is_32_bit ? 1 : 0][raw(skid)];
}

}  // namespace numatop::timer
