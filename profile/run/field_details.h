#pragma once

#include <functional>

#include "profile/engine/code_builder.h"

namespace numatop {

// Both name what instructions access, in the frames of `code`.

// For the samples of these processes. `meanwhile` is called between slow steps.
void add_fields(const ModuleDirectory& modules, std::span<const Process> processes, Code& code,
                const std::function<void()>& meanwhile);

// For the few that write contended lines, which a finding will name.
void add_contended_fields(const ModuleDirectory& modules, std::span<const Process> processes,
                          Code& code);

}  // namespace numatop
