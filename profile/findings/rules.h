#pragma once

#include <vector>

#include "profile/findings/causes.h"

// The kinds of finding. Each family has a file of its own.
namespace numatop::findings {

// far-gpu. Its remedy also places the process's own memory, so it explains the whole process.
std::vector<Finding> find_far_gpus(const Snapshot& snapshot, const Nodes& nodes,
                                   Explained& explained);

// shared-line
std::vector<Finding> find_contended_lines(const Snapshot& snapshot, const Nodes& nodes,
                                          Explained& explained);

// node-full, zone-reclaim, autonuma-thrashing
std::vector<Finding> find_machine_problems(const Snapshot& snapshot, const Nodes& nodes,
                                           const Causes& causes);

// remote-memory, first-touch, page-cache, thread-migration, slow-tier
Finding describe_case(const Snapshot& snapshot, const Nodes& nodes, const Case& found);

}  // namespace numatop::findings
