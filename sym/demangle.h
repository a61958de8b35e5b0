#pragma once

#include <string>

namespace numatop::sym {

// C++ and Rust names as their source spells them. Any other name comes back as it is, and so does
// one that would grow past a mebibyte.
std::string demangle(std::string name);

}  // namespace numatop::sym
