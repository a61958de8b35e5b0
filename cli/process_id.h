#pragma once

#include <optional>

#include "cli/command.h"
#include "common/base/text.h"

namespace numatop::cli {

inline Result<ProcessId> parse_process_id(std::string_view word) {
    const auto pid = parse_integer<int32_t>(word);
    if (pid.value_or(0) > 0) return ProcessId{*pid};
    return fail("'{}' is not a process id; for a name, try -p \"$(pgrep -d, NAME)\"", word);
}

// For a -p that takes one process.
inline Command::Parser process_id_parser(std::optional<ProcessId>& pid) {
    return [&pid](const std::string& text) -> Status {
        pid = TRY(parse_process_id(text));
        return {};
    };
}

}  // namespace numatop::cli
