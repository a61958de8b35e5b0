#pragma once

#include <map>
#include <vector>

#include "amd/gpu/inventory.h"
#include "common/os/root.h"

// AMD GPUs and their users, from sysfs and procfs. Neither call wakes a suspended GPU, and without
// the amdgpu driver the two cost one failed system call.
namespace numatop::gpu {

// By ascending id. An agent that a device cgroup hides is left out.
std::vector<Agent> read_agents(const os::Root& root);

// Only processes that hold memory or a queue on an agent, each with its agents by ascending id.
std::map<ProcessId, std::vector<AgentUse>> read_agent_uses(const os::Root& root,
                                                           const std::vector<Agent>& agents);

}  // namespace numatop::gpu
