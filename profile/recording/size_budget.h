#pragma once

#include "profile/recording/recording.h"

namespace numatop {

// Packs intervals so that those of any stretch of `time` fit in `bytes`. What quiet intervals leave
// unused is saved up for a burst. When that is spent, an interval's lightest rows are folded until
// it fits its share, so that it keeps its place in time, its totals and its costliest rows.
class SizeBudget {
public:
    SizeBudget(Time time, uint64_t bytes);

    // May thin the interval.
    Result<std::string> pack(Snapshot& interval);

    // For when the file is full all the same, as it may be after restarts, each with new savings.
    void note_that_only_fits(Time kept) {
        if (kept < time_ / 32 * 31) time_that_fits_ = kept;
    }

    // Once an interval has been thinned: what `time` of such intervals would take whole.
    std::optional<uint64_t> bytes_for_all_detail() const { return bytes_for_all_detail_; }
    // Once even the thinnest have long been too large: how much time of them does fit.
    std::optional<Time> time_that_fits() const { return time_that_fits_; }

private:
    Time time_;
    double bytes_, most_saved_;
    double saved_;  // negative while in debt
    std::optional<uint64_t> bytes_for_all_detail_;
    std::optional<Time> time_that_fits_;
};

}  // namespace numatop
