#pragma once

#include <span>
#include <string>
#include <vector>

#include "profile/snapshot/snapshot.h"

// Shell commands for the user to run as root. Each is safe to paste, whatever the names in it.
namespace numatop::findings {

// Every thread of each process.
std::string pin_processes(std::span<const Process* const> processes,
                          const std::vector<CpuId>& cpus);
std::string pin_thread(ThreadId thread, const std::vector<CpuId>& cpus);

// `from` may hold kNoNode, which means any node.
std::string migrate_pages(std::span<const Process* const> processes,
                          const std::vector<NodeId>& from, NodeId to);

// Starts its program again, without arguments, with threads and memory on one node. Empty where
// the program is unknown.
std::string start_on_node(const Process& process, NodeId node);

// Each in turn, as long as they succeed. Empty ones are left out.
std::string in_turn(std::vector<std::string> commands);

}  // namespace numatop::findings
