#pragma once

#include "profile/timer/address/address_recovery.h"

namespace numatop::timer::x86 {

// For a sample of the kernel. It has an address only where the kernel was copying or clearing.
RecoveredAccess kernel_copy_in(const perf::Sample& sample);

}  // namespace numatop::timer::x86
