#pragma once

#include "profile/snapshot/snapshot.h"

namespace numatop {

inline bool has_lost_many(const Quality& quality) {
    constexpr uint64_t kSamplesPerToleratedLoss = 50;
    return quality.lost * kSamplesPerToleratedLoss > quality.samples;
}

// CPU time is a sum of samples, so it is too low once many are lost. Shares stay right.
inline void withhold_cpu_time_after_losses(Snapshot& snapshot) {
    if (has_lost_many(snapshot.quality)) snapshot.measurement.has_cpu_time = false;
}

}  // namespace numatop
