#pragma once

#include <memory>

#include "profile/snapshot/snapshot.h"

namespace numatop {

// How many rows of each kind a merged snapshot has, over all its processes.
struct RowCounts {
    size_t processes = 0, threads = 0, regions = 0, tallies = 0;
    size_t touches = 0;       // first touches, and writers of shared lines
    size_t frames = 0;        // distinct ones
    size_t stack_frames = 0;  // the lengths of all stacks
};

constexpr RowCounts kMergeLimits{.processes = 1 << 15,
                                 .threads = 1 << 17,
                                 .regions = 1 << 17,
                                 .tallies = 1 << 19,
                                 .touches = 1 << 18,
                                 .frames = 1 << 18,
                                 .stack_frames = 1 << 23};

// Sums consecutive intervals into one snapshot, in bounded memory: past its limits, the lightest
// stacks, regions, threads and processes are folded into "other" rows, and totals stay right.
// Flows add up; states, such as residency and first touches, keep their latest known value.
// Findings are dropped, since they must be drawn from the sum.
class SnapshotMerger {
public:
    explicit SnapshotMerger(const RowCounts& limits = kMergeLimits);
    ~SnapshotMerger();

    void add(Snapshot interval);
    Snapshot take();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace numatop
