#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace numatop::ui {

// A printable command as lines of at most `width` columns, which a shell joins to the same words.
// The first has `used` columns less. Later ones must be shown from the left edge.
std::vector<std::string> shell_lines(std::string_view command, size_t width, size_t used);

}  // namespace numatop::ui
