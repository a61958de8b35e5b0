#pragma once

#include <filesystem>
#include <string>

#include "cli/input_options.h"

namespace numatop::cli {

// Refuses to write over the file that is being read.
inline Status check_not_input(const std::string& output, const InputOptions& input) {
    std::error_code missing;
    if (!std::filesystem::equivalent(output, input.file, missing)) return {};
    return fail("{} is the input; write to another file", output);
}

}  // namespace numatop::cli
