#pragma once

#include <vector>

#include "ui/curses/controls.h"

namespace numatop::ui {

// The run's history: a strip for the machine and one for the selected row, if `has_room`, and an
// axis that marks findings and what is being shown.
std::vector<Line> history_strip(const Controls& controls, size_t width, bool has_room);

}  // namespace numatop::ui
