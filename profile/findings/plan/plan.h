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
    std::string directory;
    std::vector<NodeId> nodes;
};
struct DropFromCache {
    std::string path;
};
struct Restart {
    NodeId node = kNoNode;
    std::string executable;  // may be empty
};
struct SetSysctl {
    std::string_view name;
    int value = 0;
};
using Action = std::variant<PinThreads, MovePages, PinEachThread, WidenCpuset, DropFromCache,
                            Restart, SetSysctl>;

// What stands between the threads and Plan::node.
enum class Obstacle : uint8_t { none, cpuset, no_room, needs_several_nodes };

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
