#pragma once

#include "profile/snapshot/measurement.h"

namespace numatop {

// Counters that were found wrong in one interval were no better in the others.
inline void withhold_doubted_counters(Measurement& measurement) {
    if (std::ranges::count(measurement.notices, NoticeKind::counters_disagree, &Notice::kind) == 0)
        return;
    std::erase(measurement.counters, Event::local_dram);
    std::erase(measurement.counters, Event::remote_dram);
}

}  // namespace numatop
