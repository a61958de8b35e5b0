#pragma once

#include <span>
#include <vector>

#include "profile/snapshot/snapshot.h"
#include "ui/views/line.h"

namespace numatop::ui {

// Each node's CPU, memory and remote share, with its GPUs, in the richest form that fits: a line
// of bars for each node, then columns of them, then one digit for each node and figure.
// `counts` are by CPU node, beside Topology::nodes.
std::vector<Line> node_meters(const Snapshot& snapshot, std::span<const Counts> counts,
                              size_t width, size_t most_lines);

}  // namespace numatop::ui
