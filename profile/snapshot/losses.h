#pragma once

#include "profile/snapshot/snapshot.h"

namespace numatop {

// CPU time is a sum of samples, so it is too low once many are lost. Shares stay right.
inline void withhold_cpu_time_after_losses(Snapshot& snapshot) {
    constexpr uint64_t kSamplesPerToleratedLoss = 50;
    if (snapshot.quality.lost * kSamplesPerToleratedLoss > snapshot.quality.samples) {
        snapshot.measurement.has_cpu_time = false;
    }
}

}  // namespace numatop
