#include "profile/snapshot/function_name.h"

namespace numatop {

std::string_view without_parameters(std::string_view function) {
    const size_t close = function.rfind(')');
    if (close == std::string_view::npos) return function;
    // Only qualifiers and "[clone .cold]" follow a parameter list. Go has "(*Table).Find".
    const std::string_view rest = function.substr(close + 1);
    if (!rest.empty() && !rest.starts_with(" const") && !rest.starts_with(" &") &&
        !rest.starts_with(" [clone"))
        return function;
    if (rest.find_first_of(">:") != std::string_view::npos) return function;
    size_t open = close;
    for (int depth = 1; depth > 0;) {
        if (open-- == 0) return function;
        depth += static_cast<int>(function[open] == ')') - static_cast<int>(function[open] == '(');
    }
    const std::string_view name = function.substr(0, open);
    return name.empty() || name.ends_with(' ') || name.ends_with("operator") ? function : name;
}

}  // namespace numatop
