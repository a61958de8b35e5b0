#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/base/result.h"
#include "common/base/unique_fd.h"

namespace numatop::os {

struct LaunchOptions {
    std::vector<std::string> words;
    bool as_invoking_user = true;  // under sudo
    int output_fd = -1;            // takes its standard output
    // In a session of its own, with no input, and standard error at output_fd too.
    bool away_from_terminal = false;
};

// A command that waits just before its exec, so that it can be watched from its first instruction.
// Once released it is never killed; if it is not released, it exits without running.
class LaunchedCommand {
public:
    // Call before any thread is started.
    static Result<LaunchedCommand> prepare(const LaunchOptions& options);

    ProcessId pid() const { return pid_; }
    const std::string& name() const { return name_; }

    Status release();

    // As a shell gives it: 128 + N after signal N. Nothing while it runs.
    std::optional<int> exit_status();

private:
    LaunchedCommand(ProcessId pid, std::string name, UniqueFd channel)
        : pid_(pid), name_(std::move(name)), channel_(std::move(channel)) {}

    ProcessId pid_;
    std::string name_;
    UniqueFd channel_;  // carries the go-ahead one way, and a failure's errno the other
    std::optional<int> exit_status_;
};

}  // namespace numatop::os
