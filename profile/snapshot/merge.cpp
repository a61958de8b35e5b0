#include "profile/snapshot/merge.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "profile/snapshot/late_names.h"
#include "profile/snapshot/losses.h"
#include "profile/snapshot/merge_fold.h"
#include "profile/snapshot/merge_sum.h"

namespace numatop {
namespace {

constexpr auto kRowKinds = {&RowCounts::processes,   &RowCounts::threads, &RowCounts::regions,
                            &RowCounts::tallies,     &RowCounts::touches, &RowCounts::frames,
                            &RowCounts::stack_frames};

bool fits(const RowCounts& rows, const RowCounts& limits) {
    return std::ranges::all_of(kRowKinds, [&](auto kind) { return rows.*kind <= limits.*kind; });
}

RowCounts scaled(RowCounts rows, double factor) {
    for (const auto kind : kRowKinds) rows.*kind = static_cast<size_t>(rows.*kind * factor);
    return rows;
}

}  // namespace

struct SnapshotMerger::State {
    RowCounts limits;
    std::optional<Snapshot> only;      // until there is a second
    std::unique_ptr<SnapshotSum> sum;  // from then on
    bool has_folded = false;
    int severity = 0;  // that the last folding needed

    // Each step halves the tallies that stay whole. Later ones halve all other rows too.
    void fold() {
        RowCounts keep = scaled(limits, std::ldexp(0.5, -std::max(severity - 4, 0)));
        keep.tallies = limits.tallies >> (severity + 1);
        Snapshot snapshot = sum->take();
        sum = std::make_unique<SnapshotSum>();
        fold_lightest_rows(snapshot, keep, static_cast<Folding>(std::clamp(severity - 1, 0, 3)));
        sum->add(std::move(snapshot));
    }

    void name_earlier_frames(const std::vector<sym::LateName>& names) {
        LateNames late;
        late.add(1, names);
        Snapshot snapshot = sum->take();
        late.apply(0, snapshot);
        sum = std::make_unique<SnapshotSum>();
        sum->add(std::move(snapshot));
    }

    // Gives up as little as it can, but leaves room enough that folding stays rare.
    void make_room() {
        constexpr int kMostSevere = 24;
        has_folded = true;
        for (fold(); severity < kMostSevere && !fits(sum->rows(), scaled(limits, 0.75)); fold()) {
            ++severity;
        }
        if (severity > 0 && fits(sum->rows(), scaled(limits, 0.25))) --severity;
    }
};

SnapshotMerger::SnapshotMerger(const RowCounts& limits) : state_(new State{limits}) {}
SnapshotMerger::~SnapshotMerger() = default;

void SnapshotMerger::add(Snapshot interval) {
    State& state = *state_;
    interval.findings.clear();
    if (!state.sum && !state.only) {
        state.only = std::move(interval);
        return;
    }
    if (!state.sum) {
        state.sum = std::make_unique<SnapshotSum>();
        state.sum->add(*std::exchange(state.only, std::nullopt));
    }
    if (!interval.late_names.empty()) state.name_earlier_frames(interval.late_names);
    state.sum->add(std::move(interval));
    if (!fits(state.sum->rows(), state.limits)) state.make_room();
}

Snapshot SnapshotMerger::take() {
    if (!state_->sum) return std::exchange(state_->only, std::nullopt).value_or(Snapshot{});
    Snapshot whole = std::exchange(state_->sum, nullptr)->take();
    withhold_cpu_time_after_losses(whole);
    if (std::exchange(state_->has_folded, false)) {
        whole.measurement.notices.push_back({NoticeKind::rows_folded});
    }
    return whole;
}

}  // namespace numatop
