#include "sym/types/machine_code.h"

#include <elf.h>

namespace numatop::sym::types {

const InstructionSet* instruction_set_of(uint16_t machine, bool is_64_bit) {
    static constexpr InstructionSet kX64{kX64Unwind, decode_x86_64};
    static constexpr InstructionSet kArm64{kArm64Unwind, decode_arm64};
    if (machine == EM_AARCH64) return is_64_bit ? &kArm64 : nullptr;
    return machine == EM_X86_64 && is_64_bit ? &kX64 : nullptr;
}

}  // namespace numatop::sym::types
