#include "profile/recording/size_budget.h"

#include "profile/snapshot/merge_fold.h"
#include "profile/snapshot/merge_sum.h"

namespace numatop {
namespace {

// With fewer, an interval would no longer tell who paid for what.
constexpr size_t kFewestTallies = 64;

size_t tally_count(const Snapshot& interval) {
    size_t count = 0;
    for (const Process& process : interval.processes) count += process.tallies.size();
    return count;
}

// Each step leaves fewer tallies for the next to choose among.
void thin_to(Snapshot& interval, size_t tallies) {
    const RowCounts keep{.processes = tallies / 8,
                         .threads = tallies / 4,
                         .regions = tallies / 4,
                         .tallies = tallies,
                         .touches = tallies / 8};
    for (const Folding step : {Folding::callers, Folding::threads, Folding::functions}) {
        fold_lightest_rows(interval, keep, step);
        SnapshotSum sum;
        sum.add(std::move(interval));
        interval = sum.take();
    }
}

}  // namespace

SizeBudget::SizeBudget(Time time, uint64_t bytes)
    : time_(time),
      bytes_(static_cast<double>(bytes)),
      most_saved_(bytes_ / 8),
      saved_(most_saved_) {}

Result<std::string> SizeBudget::pack(Snapshot& interval) {
    const double share = seconds(interval.duration) / seconds(time_);
    const double room = saved_ + share * (bytes_ - most_saved_);
    std::string packed = TRY(pack_interval(interval));
    const auto size = [&] { return static_cast<double>(packed.size() + kBlockOverhead); };
    if (size() > room && share > 0) {
        bytes_for_all_detail_ = static_cast<uint64_t>(size() / share);
        interval.code.listings.clear();
        interval.measurement.notices.push_back({NoticeKind::rows_folded});
        size_t tallies = tally_count(interval);
        do {
            const double factor = std::clamp(room / size(), 0.0, 0.75);
            tallies = std::max(static_cast<size_t>(tallies * factor), kFewestTallies);
            thin_to(interval, tallies);
            packed = TRY(pack_interval(interval));
        } while (size() > room && tallies > kFewestTallies);
    }
    if (room - size() < -most_saved_)
        time_that_fits_ = std::chrono::round<Time>(interval.duration * (bytes_ / size()));
    saved_ = std::clamp(room - size(), -most_saved_, most_saved_);
    return packed;
}

}  // namespace numatop
