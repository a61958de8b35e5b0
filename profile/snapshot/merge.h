#pragma once

#include <memory>

#include "profile/snapshot/snapshot.h"

namespace numatop {

// Sums consecutive intervals into one snapshot, in bounded memory: past its limits, the lightest
// stacks, regions, threads and processes are folded into "other" rows, and totals stay right.
// Flows add up; states, such as residency and first touches, keep their latest known value.
// Findings are dropped, since they must be drawn from the sum.
class SnapshotMerger {
public:
    SnapshotMerger();
    ~SnapshotMerger();

    void add(Snapshot interval);
    Snapshot take();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace numatop
