#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "profile/source/live_source.h"

namespace numatop::cli {

struct InputOptions {
    std::string file;  // -i; "-" is standard input
    std::string symfs;
    std::vector<std::string> command;
    bool command_as_root = false;
    // A command that writes its result elsewhere clears this, and COMMAND keeps standard output.
    bool stdout_is_ours = true;
    SamplingOptions sampling;
    bool chains = false, no_chains = false;
    bool debuginfod = false;
    std::optional<Time> time_limit, interval;
};

// Adds the options of INPUT, and -s, -l, -f and --root. `options` must outlive the command.
void declare_input(Command& command, InputOptions& options);

}  // namespace numatop::cli
