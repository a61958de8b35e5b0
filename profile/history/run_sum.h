#pragma once

#include "profile/history/episodes.h"
#include "profile/snapshot/merge.h"

namespace numatop {

// Sums a run's intervals, and draws both what is true on average and what was true for a while.
class RunSum {
public:
    // The interval has its findings.
    void add(Snapshot interval);

    // With its findings and their episodes. Nothing may be added afterwards.
    Snapshot take();

    const EpisodeTracker& episodes() const { return episodes_; }

private:
    void close_window();

    SnapshotMerger whole_, window_;
    size_t in_window_ = 0;
    Period window_period_;
    EpisodeTracker episodes_;
};

}  // namespace numatop
