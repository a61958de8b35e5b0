#pragma once

#include <vector>

#include "common/base/row_index.h"
#include "profile/snapshot/tally.h"

namespace numatop {

// Adds sums to the tallies that have their keys, or appends them. On a large machine nearly every
// addition misses the CPU's cache twice, so they are made in batches whose misses overlap.
class TallyAdder {
public:
    // `rows` and `index` must stay where they are until the next flush().
    void add(std::vector<Tally>& rows, RowIndex& index, const Tally& tally);
    void flush();

private:
    struct Addition {
        std::vector<Tally>* rows;
        RowIndex* index;
        uint32_t hash;
        Tally tally;
    };

    std::vector<Addition> waiting_;
};

}  // namespace numatop
