#pragma once

#include "profile/timer/address/address_recovery.h"

namespace numatop::timer::arm64 {

// As x86::kernel_copy_in.
RecoveredAccess kernel_copy_in(const perf::Sample& sample);

}  // namespace numatop::timer::arm64
