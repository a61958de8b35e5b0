#pragma once

#include "profile/snapshot/snapshot.h"

namespace numatop {

// RMA and LMA rest on our tables of encodings, and a wrong one still counts something. This sets
// them beside a hardware source's samples of the same processes. Once the two disagree, the
// counters are withheld from that snapshot and all later ones.
class CounterCheck {
public:
    void annotate(Snapshot& snapshot);

private:
    void add(const Process& process);

    // Samples of the processes in which the two remote shares agreed, and of the others.
    double agreeing_ = 0, disagreeing_ = 0;
    double counted_ = 0;
    TallySums sampled_;
    std::optional<Notice> verdict_;
};

}  // namespace numatop
