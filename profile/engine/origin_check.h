#pragma once

#include <optional>

#include "profile/snapshot/counts.h"

namespace numatop {

// Of a load from DRAM, both the hardware and its page's node tell whether it was remote. They
// differ for a page that has just moved. Where they often do, one of them is wrong, as in a guest
// whose nodes are not the host's, or on a CPU that the kernel decodes wrongly.
class OriginCheck {
public:
    void add(bool agrees) {
        ++loads_;
        differing_ += agrees ? 0 : 1;
        if (loads_ < kRemembered) return;
        loads_ /= 2;
        differing_ /= 2;
    }

    // The share of the loads on which they differ, if neither chance nor moving pages explain it.
    std::optional<double> disagreement() const {
        if (differing_ < kFewestDiffering) return std::nullopt;
        const Share share = share_of(differing_, loads_);
        return share.value - 2 * share.error > kTolerated ? std::optional(share.value)
                                                          : std::nullopt;
    }

private:
    static constexpr double kRemembered = 65'536, kFewestDiffering = 10, kTolerated = 0.05;

    double loads_ = 0, differing_ = 0;
};

}  // namespace numatop
