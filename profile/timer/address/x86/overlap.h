#pragma once

#include "profile/timer/address/x86/code_map.h"

namespace numatop::timer::x86 {

// The share of a miss at `slow` that the core spends on the work behind it, from 0 to 1.
float hidden_share(const CodeMap& code, const Instruction& slow);

}  // namespace numatop::timer::x86
