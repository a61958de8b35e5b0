#pragma once

#include <fmt/format.h>

#include "common/base/output_file.h"

// The log of `-f` and `-l`. Any thread may write to it, except the one that drains the rings.
namespace numatop {

enum class LogLevel { none, problems, everything };

void start_log(OutputFile file, LogLevel level);
// Until this is called the log has no name, and an earlier one stays.
Status publish_log();
void write_log(LogLevel level, fmt::string_view format, fmt::format_args arguments);

template <typename... Args>
void log_problem(fmt::format_string<const Args&...> format, const Args&... arguments) {
    write_log(LogLevel::problems, format, fmt::make_format_args(arguments...));
}

template <typename... Args>
void log_detail(fmt::format_string<const Args&...> format, const Args&... arguments) {
    write_log(LogLevel::everything, format, fmt::make_format_args(arguments...));
}

}  // namespace numatop
