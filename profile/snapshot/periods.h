#pragma once

#include <algorithm>

#include "profile/snapshot/snapshot.h"

namespace numatop {

// On the run's clock. Of a sum with gaps, only the start is right.
inline Period period_of(const Snapshot& snapshot) {
    const Time start = snapshot.unix_start.value_or(snapshot.start);
    return {start, start + snapshot.duration};
}

// An interval cannot be split, so a range takes it if they share half of the shorter of the two.
inline bool lies_before(Period interval, Period range) {
    return interval.end - range.start <= std::min(interval.length(), range.length()) / 2;
}
inline bool lies_after(Period interval, Period range) {
    return range.end - interval.start < std::min(interval.length(), range.length()) / 2;
}

}  // namespace numatop
