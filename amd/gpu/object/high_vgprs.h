#pragma once

#include <vector>

#include "sym/listing.h"

namespace numatop::gpu {

// On gfx125x an instruction has room only for the low 8 bits of a VGPR's number, and the last
// s_set_vgpr_msb gives the rest. This adds the whole number as llvm-objdump does: v1 /*v257*/.
void name_high_vgprs(std::vector<sym::Instruction>& instructions);

}  // namespace numatop::gpu
