#pragma once

#include <array>

#include "common/base/ids.h"

namespace numatop {

// The CPU time of samples whose pages had to be looked up, by how long their memory had existed.
struct YoungMemory {
    using Ms = std::chrono::milliseconds;
    static constexpr std::array<Time, 5> kAges{Ms(1), Ms(4), Ms(16), Ms(64), Ms(250)};

    std::array<double, kAges.size()> seconds{};  // in memory younger than each

    void add(Time age, double cpu_seconds) {
        for (size_t at = 0; at < kAges.size(); ++at)
            seconds[at] += age < kAges[at] ? cpu_seconds : 0;
    }
};

}  // namespace numatop
