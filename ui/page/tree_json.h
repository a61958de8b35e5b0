#pragma once

#include "ui/export/json_writer.h"
#include "ui/page/run_over_time.h"

namespace numatop::ui {

// Writes the fields "units", "bins" and "trees". It folds the trees until they take about
// `most_bytes`. `whole` is the sum of the run's intervals.
void write_trees(JsonWriter& json, RunOverTime& run, const Snapshot& whole, size_t most_bytes);

}  // namespace numatop::ui
