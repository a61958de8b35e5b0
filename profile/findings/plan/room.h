#pragma once

#include "profile/findings/plan/plan.h"

// Whether a node can take what a remedy would move there.
namespace numatop::findings {

// For the pages that the problem's processes have on `from`, where kNoNode means any other node.
Obstacle lack_of_memory(const Snapshot& snapshot, const Nodes& nodes, const Problem& problem,
                        const std::vector<NodeId>& from, NodeId to);

// For all their threads, beside the other work on the CPUs that they would be given.
bool has_cpus_for(const Snapshot& snapshot, const Nodes& nodes,
                  std::span<const Process* const> processes, NodeId to);
bool has_cpus_for(const Snapshot& snapshot, const Nodes& nodes, const PinEachThread& pins);

}  // namespace numatop::findings
