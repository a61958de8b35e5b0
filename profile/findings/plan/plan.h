#pragma once

#include <string>

#include "profile/findings/diagnose/problem.h"

namespace numatop::findings {

// These two apply to all of Plan::running.
struct PinThreads {
    NodeId node = kNoNode;
    std::vector<CpuId> cpus;
};
struct MovePages {
    std::vector<NodeId> from;  // kNoNode means any
    NodeId to = kNoNode;
};
struct PinEachThread {
    std::vector<std::pair<const Thread*, PinThreads>> threads;
};
struct WidenCpuset {
    std::vector<std::string> files;  // in turn
    std::vector<NodeId> nodes;       // to add to what each holds
};
struct DropFromCache {
    std::vector<std::string> paths;
};
// It has no command: a program's arguments may hold secrets, and are not kept.
struct Restart {};
struct SetSysctl {
    std::string_view name;
    int value = 0;
};
using Action = std::variant<PinThreads, MovePages, PinEachThread, WidenCpuset, DropFromCache,
                            Restart, SetSysctl>;

// What stands between the threads and Plan::node.
enum class Obstacle : uint8_t {
    none,
    cpuset,
    own_policy,    // see Flow::has_own_policy
    stays_cached,  // in a file that we cannot drop from the cache, or in the kernel's buffers
    no_room,
    no_huge_pages,
    no_cpus,  // there or, without a node, on any one
};

struct Plan {
    std::vector<Action> actions;  // in turn; none where only a change to the program helps
    NodeId node = kNoNode;        // where threads and memory are to meet
    Obstacle obstacle = Obstacle::none;
    std::vector<const Process*> running;
    std::vector<NodeId> homes;  // where their threads run now
};

// The cheapest remedy that the machine has room for.
Plan plan_for(const Snapshot& snapshot, const Nodes& nodes, const Problem& problem);

}  // namespace numatop::findings
