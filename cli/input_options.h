#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "common/base/log.h"
#include "profile/history/narrowing.h"
#include "profile/source/live_source.h"

namespace numatop::cli {

// --help offers the options of call chains and names only to a command that shows code.
enum class ShowsCode : uint8_t { no, yes };

struct InputOptions {
    std::string file;  // -i; "-" is standard input
    std::string symfs;
    bool command_as_root = false;
    // A command that writes its result elsewhere clears this, and COMMAND keeps standard output.
    bool stdout_is_ours = true;
    // Formats that show no findings are spared the search for episodes.
    bool wants_findings = true, wants_data = true;
    bool stays_after_command = false;  // on the screen
    SamplingOptions sampling;          // its pids and cgroup also narrow a file
    std::string comm;
    std::optional<TimeMark> from, to;
    bool chains = false, no_chains = false, no_first_touch = false;
    bool debuginfod = false;
    std::optional<Time> time_limit, interval;
    std::string log_file;
    LogLevel log_level = LogLevel::none;
};

// Adds the options of INPUT, and -s, -l, -f and --root. `options` must outlive the command.
void declare_input(Command& command, InputOptions& options, ShowsCode shows_code = ShowsCode::yes);

// -p, --cgroup, --comm, --from and --to. Each value goes to the options that `target` yields for
// the option's name.
using NarrowingTarget = std::function<Result<InputOptions*>(const std::string&)>;
void declare_narrowing(Command& command, const NarrowingTarget& target);

// Any from `least` on.
Command::Parser duration_parser(std::optional<Time>& target, Time least);

void declare_grouping(Command& command, std::string& group_by);

// For --top, where 0 stands for all rows.
Command::Parser row_limit_parser(std::optional<size_t>& limit);

}  // namespace numatop::cli
