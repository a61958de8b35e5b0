#include "profile/timer/address/instruction_set.h"

#include "profile/timer/address/x86/blame.h"

namespace numatop::timer {
namespace {

class X86 final : public InstructionSet {
public:
    explicit X86(bool is_32_bit) : decoder_(is_32_bit) {}

    Function read_function(Bytes code) const override {
        return
            [map = x86::CodeMap(decoder_, code)](CodePosition pc) { return assign_blame(map, pc); };
    }

    Recipe recipe_in_window(Bytes code, CodePosition pc) const override {
        return assign_blame(x86::CodeMap::around(decoder_, code, pc), pc);
    }

    bool may_hold(Condition condition, const perf::UserRegisters& registers) const override {
        const auto flags = registers.get(perf::kX86Flags);
        return !flags || x86::holds(condition, *flags);
    }

private:
    x86::Decoder decoder_;
};

}  // namespace

const InstructionSet& x86_instructions(bool is_32_bit) {
    static const X86 narrow(true), wide(false);
    return is_32_bit ? narrow : wide;
}

}  // namespace numatop::timer
