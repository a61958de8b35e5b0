#pragma once

#include "profile/collection.h"
#include "profile/engine/code_builder.h"
#include "profile/feed.h"

namespace numatop {

// `meanwhile` is called between slow steps.
void add_code_details(
    const ModuleDirectory& modules, CodeDetail detail, Snapshot& snapshot,
    const std::function<void()>& meanwhile = [] {});

// The source lines and fields of the process being looked at, and the listing that is open.
void add_code_details(const ModuleDirectory& modules, const Focus& focus, Snapshot& snapshot);

// The function whose listing is open.
std::optional<FunctionId> listed_function(const Code& code, const Focus& focus);

}  // namespace numatop
