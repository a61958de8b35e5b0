#include "profile/timer/address/instruction_set.h"

#include "profile/timer/address/x86/blame.h"
#include "profile/timer/address/x86/kernel_copy.h"

namespace numatop::timer {
namespace {

class X86 final : public InstructionSet {
public:
    X86(bool is_32_bit, Skid skid) : decoder_(is_32_bit), skid_(skid) {}

    Function read_function(Bytes code) const override {
        return [this, map = x86::CodeMap(decoder_, code)](CodePosition pc) {
            return assign_blame(map, pc, skid_);
        };
    }

    Recipe recipe_in_window(Bytes code, CodePosition pc) const override {
        return assign_blame(x86::CodeMap::around(decoder_, code, pc), pc, skid_);
    }

    RecoveredAccess kernel_copy_in(const perf::Sample& sample) const override {
        return x86::kernel_copy_in(sample);
    }

    bool may_hold(Condition condition, const perf::UserRegisters& registers) const override {
        const auto flags = registers.get(perf::kX86Flags);
        return !flags || x86::holds(condition, *flags);
    }

private:
    x86::Decoder decoder_;
    Skid skid_;
};

}  // namespace

const InstructionSet& x86_instructions(bool is_32_bit, Skid skid) {
    static const X86 kSets[2][2] = {{{false, Skid::next_instruction}, {false, Skid::none}},
                                    {{true, Skid::next_instruction}, {true, Skid::none}}};
    return kSets[is_32_bit ? 1 : 0][raw(skid)];
}

}  // namespace numatop::timer
