#pragma once

#include <span>
#include <string>
#include <vector>

#include "profile/snapshot/snapshot.h"

// The phrases that findings are made of.
namespace numatop::findings {

std::string percent(double share);

// "node 1", "nodes 0,2", or "another node" where the hardware did not say which.
std::string name_nodes(const std::vector<NodeId>& nodes);

// "redis-server (812)", "40 processes of postgresql.service" or "900 processes of cc1". There is at
// least one.
std::string name_processes(const Snapshot& snapshot, std::span<const Process* const> processes);

// "[heap] (1.5G)"
std::string name_region(const Region& region);

// "fill (table.c:31) < load < main", without the frames of the language's runtime.
std::string name_chain(const Code& code, StackId stack);

// The innermost function that is the program's own, and not the memset or read that it called.
// Empty where there is none.
std::string name_own_function(const Code& code, StackId stack);

// The cgroup that all of them belong to as one service, if any.
std::optional<uint32_t> common_service(const Snapshot& snapshot,
                                       std::span<const Process* const> processes);

}  // namespace numatop::findings
