#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/command.h"
#include "ui/codeobj/printer.h"

namespace numatop::cli {

// Which code objects a `codeobj` subcommand works on.
struct CodeObjectInput {
    std::string file, uri;
    std::optional<ProcessId> pid;
    std::string target;
    std::optional<size_t> index;
};

// Adds FILE, --uri, -p, --target and --object. `input` must outlive the command.
void declare_code_object_input(Command& command, CodeObjectInput& input);

// Yields the exit status. An object that cannot be read, or that `use` fails on, is reported and
// passed over; where there is no other, that is the failure.
Result<int> for_each_chosen_object(const CodeObjectInput& input,
                                   const std::function<Status(const ui::NumberedObject&)>& use);

struct OnlyObject {
    gpu::CodeObject object;
    int status = 0;  // 1 if another was damaged
};

// For a command that makes one file of one object. It fails if `output` would replace the input.
Result<OnlyObject> only_chosen_object(const CodeObjectInput& input, const std::string& output);

}  // namespace numatop::cli
