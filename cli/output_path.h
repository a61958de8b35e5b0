#pragma once

#include <filesystem>
#include <string>

#include "cli/input_options.h"

namespace numatop::cli {

// Refuses to write over the file that is being read.
inline Status check_not_input(const std::string& output, const InputOptions& input) {
    std::error_code missing;
    const std::string read = input.file == "-" ? "/proc/self/fd/0" : input.file;
    if (output == "-" || !std::filesystem::equivalent(output, read, missing)) return {};
    return fail("{} is the input; write to another file", output);
}

}  // namespace numatop::cli
