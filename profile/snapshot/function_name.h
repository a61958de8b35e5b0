#pragma once

#include <string_view>

namespace numatop {

// "Table::find" for "Table::find(Key const&) const". Any name without a parameter list stays whole.
std::string_view without_parameters(std::string_view function);

}  // namespace numatop
