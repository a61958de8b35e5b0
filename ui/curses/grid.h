#pragma once

#include <vector>

#include "ui/curses/browser.h"

namespace numatop::ui {

// The headings and up to `height - 1` rows around the cursor, in the columns that fit.
std::vector<Line> draw_rows(Browser& browser, size_t width, size_t height);

}  // namespace numatop::ui
