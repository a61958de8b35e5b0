#pragma once

#include <array>
#include <vector>

#include "common/base/row_index.h"
#include "profile/snapshot/tally.h"

namespace numatop {

// Adds sums to the tallies that have their keys, or appends them. On a large machine nearly every
// addition misses the CPU's cache twice, so they are made in batches whose misses overlap.
class TallyAdder {
public:
    // `rows` and `index` must stay where they are until the next flush().
    void add(std::vector<Tally>& rows, RowIndex& index, const TallyKey& key,
             const TallySums& sums) {
        Addition& addition = waiting_[count_];
        addition.rows = &rows;
        addition.index = &index;
        addition.tally.key = key;
        addition.tally.sums = sums;
        if (++count_ == waiting_.size()) flush();
    }
    void flush();

private:
    struct Addition {
        std::vector<Tally>* rows;
        RowIndex* index;
        uint32_t hash;
        Tally tally;
    };

    std::array<Addition, 64> waiting_{};
    size_t count_ = 0;
};

}  // namespace numatop
