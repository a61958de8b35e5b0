#include "sym/types/machine_code.h"

#include <elf.h>

namespace numatop::sym::types {

const InstructionSet* instruction_set_of(uint16_t machine, bool is_64_bit) {
    static constexpr InstructionSet kX64{kX64Unwind, decode_x86_64};
    return machine == EM_X86_64 && is_64_bit ? &kX64 : nullptr;
}

}  // namespace numatop::sym::types
