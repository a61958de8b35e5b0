#pragma once

#include <vector>

#include "ui/curses/controls.h"

namespace numatop::ui {

// The whole screen: exactly `height` lines, none wider than `width`. It scrolls the windows to
// keep the cursor in sight.
std::vector<Line> draw_screen(Controls& controls, size_t width, size_t height);

}  // namespace numatop::ui
