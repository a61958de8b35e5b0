#pragma once

#include <optional>

#include "profile/snapshot/counts.h"

namespace numatop {

// Of a load from DRAM, both the hardware and its page's node tell whether it was remote. They
// differ for a page that has just moved. Where they often do, one of them is wrong, as in a guest
// whose nodes are not the host's, or on a CPU that the kernel decodes wrongly.
class OriginCheck {
public:
    // `is_surely_far` where the sample's own physical address is on another socket.
    void add(bool agrees, bool is_surely_far) {
        all_.add(agrees);
        if (is_surely_far) far_.add(agrees);
    }

    // The share of the loads on which they differ, if neither chance nor moving pages explain it.
    std::optional<double> disagreement() const {
        if (!all_.is_beyond(kOfAll) && !far_.is_beyond(kOfFar)) return std::nullopt;
        return all_.differing / all_.loads;
    }

private:
    struct Limit {
        double differing, share;
    };
    static constexpr Limit kOfAll{10, 0.05}, kOfFar{100, 0.25};
    static constexpr double kRemembered = 65'536;

    struct Loads {
        void add(bool agrees) {
            ++loads;
            differing += agrees ? 0 : 1;
            if (loads < kRemembered) return;
            loads /= 2;
            differing /= 2;
        }
        bool is_beyond(Limit limit) const {
            if (differing < limit.differing) return false;
            const Share share = share_of(differing, loads);
            return share.value - 2 * share.error > limit.share;
        }

        double loads = 0, differing = 0;
    };

    // Far loads are judged apart too, or a machine's local work would hide one remote process.
    Loads all_, far_;
};

}  // namespace numatop
