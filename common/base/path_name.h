#pragma once

#include <string_view>

namespace numatop {

// What follows the last slash, or all of a name that has none.
constexpr std::string_view base_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

}  // namespace numatop
