#pragma once

#include <optional>
#include <vector>

#include "ui/curses/browser.h"

namespace numatop::ui {

// A Unicode character, or one of these.
enum class Key : uint32_t {
    tab = '\t',
    enter = '\r',
    redraw = 'L' - '@',
    escape = 0x1b,
    backspace = 0x7f,
    up = 0x110000,
    down,
    left,
    right,
    page_up,
    page_down,
    home,
    end,
};

// The window that an upper-case letter opens.
std::optional<Window> window_of_key(char letter);

// Whether its digits choose a Ranking; in other windows they sort.
bool ranks_code(Window window);

std::vector<Line> help_page(const Snapshot* snapshot);

// A key and what it does, as the key bar shows them.
Line hint(std::string_view key, std::string_view label);

// The keys of most use in the current window, as far as they fit.
Line key_bar(const Browser& browser, bool can_step, size_t width);

}  // namespace numatop::ui
