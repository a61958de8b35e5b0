#pragma once

#include "profile/snapshot/merge.h"

namespace numatop {

// What light rows give up so that there are fewer tallies. Each step includes those before it.
enum class Folding : uint8_t {
    callers,
    threads,  // a pool's threads are much alike, so they tell less than what they run
    functions,
    regions,
};

// Renames all but the `keep` heaviest rows of each kind to "other". They become one row when the
// snapshot is next summed. Of the kinds that `folding` names, only as many stay as have
// `keep.tallies` tallies between them. A row goes with all of its tallies, so the shares of those
// that stay are unbiased. A row is as heavy as its share of all samples, plus its share of all
// remote weight, plus its share of all CPU time.
void fold_lightest_rows(Snapshot& snapshot, const RowCounts& keep, Folding folding);

}  // namespace numatop
