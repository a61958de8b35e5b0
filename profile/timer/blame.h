#pragma once

#include "profile/timer/code_map.h"
#include "profile/timer/recipe.h"

namespace numatop::timer {

// Works out which access the samples at `pc` wait for, and how to compute its address.
Recipe assign_blame(const CodeMap& code, CodePosition pc);

}  // namespace numatop::timer
