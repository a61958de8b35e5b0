#pragma once

#include <string>

#include "profile/findings/causes.h"

namespace numatop::findings {

struct Remedy {
    std::string advice;
    std::string command;  // empty where no command would make more accesses local
    bool needs_restart = false;
};

// The cheapest way to bring threads and memory together that the machine has room for.
Remedy plan_remedy(const Snapshot& snapshot, const Nodes& nodes, const Case& found);

}  // namespace numatop::findings
