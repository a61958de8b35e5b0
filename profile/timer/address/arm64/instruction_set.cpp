#include "profile/timer/address/instruction_set.h"

#include "profile/timer/address/arm64/kernel_copy.h"
#include "profile/timer/address/arm64/symbolic_cpu.h"
#include "profile/timer/address/inquiry.h"

namespace numatop::timer {
namespace {

class Arm64 final : public InquiringInstructionSet<arm64::SymbolicCpu, arm64::Decoder> {
public:
    explicit Arm64(Skid skid) : InquiringInstructionSet({}, skid) {}

    RecoveredAccess kernel_copy_in(const perf::Sample& sample) const override {
        return arm64::kernel_copy_in(sample);
    }

    bool may_hold(Condition /*condition*/,
                  const perf::UserRegisters& /*registers*/) const override {
        return true;
    }
};

}  // namespace

const InstructionSet* arm64_instructions(Skid skid) {
    static const std::array kSets{Arm64(Skid::next_instruction), Arm64(Skid::none)};
    return sym::arm64::decoder_status() ? &kSets[raw(skid)] : nullptr;
}

}  // namespace numatop::timer
