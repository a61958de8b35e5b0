#pragma once

#include "profile/snapshot/merge.h"

namespace numatop {

// What a light tally gives up. Each step includes those before it.
enum class Folding : uint8_t {
    callers,            // its function's figures stay right
    function,           // its thread's and its region's do
    thread_and_region,  // its process's do
};

// Renames all but the `keep` heaviest rows of each kind to "other". They become one row when the
// snapshot is next summed. A row is as heavy as its share of all samples, plus its share of all
// remote weight, plus its share of all CPU time.
void fold_lightest_rows(Snapshot& snapshot, const RowCounts& keep, Folding folding);

}  // namespace numatop
