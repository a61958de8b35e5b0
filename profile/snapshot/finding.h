#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/snapshot/process.h"

namespace numatop {

struct Finding {
    std::string kind;                   // remote-memory, first-touch, ...
    std::optional<ProcessKey> process;  // neither this nor a cgroup: the whole machine
    std::optional<uint32_t> cgroup;     // an index into Snapshot::cgroups
    std::string text;
    std::vector<std::string> evidence;
    std::string advice;
    std::string command;  // for the user's shell; empty where no command would help
    bool needs_restart = false;
    double cost = 0;  // CPU seconds affected, weighed by node distance
    bool operator==(const Finding&) const = default;
};

}  // namespace numatop
