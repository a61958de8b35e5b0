#include "profile/recording/interval_log.h"

#include "profile/snapshot/merge.h"
#include "profile/snapshot/periods.h"

namespace numatop {

Status IntervalLog::add(const Snapshot& interval) {
    constexpr size_t kFewestKept = 16;
    packed_.push_back(TRY(pack_interval(interval)));
    packed_.back().shrink_to_fit();
    periods_.push_back(period_of(interval));
    bytes_ += packed_.back().size();
    // Two at most, so that no interval takes long to end.
    for (int joins = 0; joins < 2 && bytes_ > budget_ && size() > kFewestKept; ++joins)
        TRY(join_two());
    return {};
}

Status IntervalLog::read_with_late_names(const std::function<Status(Snapshot)>& use) const {
    LateNames names;
    for (size_t index = 0; index < size(); ++index) names.add(index, TRY(read(index)).late_names);
    for (size_t index = 0; index < size(); ++index) {
        Snapshot interval = TRY(read(index));
        names.apply(index, interval);
        interval.late_names.clear();
        TRY(use(std::move(interval)));
    }
    return {};
}

Status IntervalLog::join_two() {
    // Small enough that the fewest that are kept fit in a few megabytes.
    constexpr RowCounts kLimits{.processes = 1 << 11,
                                .threads = 1 << 13,
                                .regions = 1 << 13,
                                .tallies = 1 << 15,
                                .touches = 1 << 13,
                                .frames = 1 << 14,
                                .stack_frames = 1 << 18};
    const auto length_for_age = [&](size_t first) {
        return seconds(periods_[first + 1].end - periods_[first].start) /
               seconds(periods_.back().end - periods_[first].start);
    };
    size_t first = 0;
    for (size_t index = 1; index + 2 < size(); ++index) {
        if (length_for_age(index) < length_for_age(first)) first = index;
    }
    SnapshotMerger merger(kLimits);
    merger.add(TRY(read(first)));
    merger.add(TRY(read(first + 1)));
    bytes_ -= packed_[first].size() + packed_[first + 1].size();
    packed_[first] = TRY(pack_interval(merger.take()));
    packed_[first].shrink_to_fit();
    bytes_ += packed_[first].size();
    periods_[first].end = periods_[first + 1].end;
    packed_.erase(packed_.begin() + static_cast<ptrdiff_t>(first) + 1);
    periods_.erase(periods_.begin() + static_cast<ptrdiff_t>(first) + 1);
    return {};
}

}  // namespace numatop
