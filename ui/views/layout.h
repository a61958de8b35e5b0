#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ui/views/table.h"

// Fits a table's columns to the width of the screen or of the text report.
namespace numatop::ui {

struct Slot {
    const Column* column;
    Line heading;
    bool is_sorted = false;  // so it is never left out
    size_t natural = 0;      // with nothing cut
    size_t width = 0;
};

// With `gap` spaces between neighbours.
size_t total_width(std::span<const Slot> slots, size_t gap = 1);

// Leaves out the least needed columns, from the right, and gives what room is left to names.
void fit_columns(std::vector<Slot>& slots, size_t width, size_t gap = 1);

// One row. A cell that is too wide wraps, and is cut where it would pass `most_lines`.
std::vector<Line> row_lines(std::span<const Slot> slots, size_t gap, size_t most_lines,
                            const std::function<Line(const Slot&)>& cell_of);

}  // namespace numatop::ui
