#pragma once

#include "profile/timer/address/recipe.h"
#include "profile/timer/address/x86/code_map.h"

namespace numatop::timer::x86 {

// x86's conditions are the low four bits of a conditional jump's opcode.
bool holds(Condition condition, uint64_t flags);

// Works out which access the samples at `pc` wait for, and how to compute its address.
Recipe assign_blame(const CodeMap& code, CodePosition pc, Skid skid);

}  // namespace numatop::timer::x86
