#include "profile/snapshot/merge.h"

#include <algorithm>
#include <utility>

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

    void fold(const RowCounts& keep, Folding folding) {
        Snapshot snapshot = sum->take();
        sum = std::make_unique<SnapshotSum>();
        fold_lightest_rows(snapshot, keep, folding);
        sum->add(std::move(snapshot));
    }

    // Gives up as little as it can, but leaves room enough that folding stays rare.
    void make_room() {
        const RowCounts goal = scaled(limits, 0.75);
        RowCounts keep = scaled(limits, 0.5);
        fold(keep, Folding::callers);
        for (int round = 0; round < 32 && !fits(sum->rows(), goal); ++round) {
            const RowCounts rows = sum->rows();
            keep.tallies = std::min(keep.tallies, rows.tallies) / 2;
            if (rows.touches > goal.touches) keep.regions /= 2;
            if (round >= 3) keep = scaled(keep, 0.5);
            fold(keep, static_cast<Folding>(std::min(round, 2)));
        }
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
    state.sum->add(std::move(interval));
    if (!fits(state.sum->rows(), state.limits)) state.make_room();
}

Snapshot SnapshotMerger::take() {
    if (state_->sum) return std::exchange(state_->sum, nullptr)->take();
    return std::exchange(state_->only, std::nullopt).value_or(Snapshot{});
}

}  // namespace numatop
