#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <string_view>
#include <vector>

#include "profile/findings/flows.h"

// Sorts remote accesses by their cause. Each has one cause at most, so no time is blamed twice.
namespace numatop::findings {

// Fewer samples than this prove nothing.
constexpr uint64_t kFewestSamples = 25;
// Less than this share of a program's CPU time is not worth a finding.
constexpr double kLeastShareOfCpuTime = 0.03;
// One node, or one thread, that has this share of something stands for all of it.
constexpr double kDominantShare = 0.75;

enum class Cause : uint8_t { remote_memory, first_touch, page_cache, thread_migration, slow_tier };

// The thread that placed most of some memory, on its own node.
struct Placer {
    const FirstTouch* touch = nullptr;  // its largest
    double share = 0;                   // of the first touches seen
};

// Remote accesses with one cause, by one process, one cgroup, or the users of one shared object.
struct Case {
    Cause cause{};
    bool is_shared_object = false;
    Flows flows;
    std::vector<const Process*> processes;  // costliest first
    std::optional<Placer> placer;
    Share share;                   // of those processes' accesses that left the caches
    double share_of_cpu_time = 0;  // of those processes
    double cost = 0;
};

struct Causes {
    std::vector<Case> cases;  // costliest first
    // Remote accesses to memory that has no right node: several use it, or its user keeps moving.
    Flows homeless;
    Flows remote;  // all but those that are interleaved, exempt or Explained
};

// What other findings already account for.
struct Explained {
    absl::flat_hash_set<const Process*> processes;
    absl::flat_hash_map<const Region*, uint64_t> contended_samples;
};

Causes find_causes(const Snapshot& snapshot, const Nodes& nodes, const Explained& explained);

// Whether a policy, as numa_maps prints it, names the nodes that pages must or should come from.
bool names_nodes(std::string_view policy);

// The nodes that its cpuset takes memory from; empty where unknown.
const std::vector<NodeId>& allowed_memory(const Snapshot& snapshot, const Process& process);
bool may_allocate_on(const Snapshot& snapshot, const Process& process, NodeId node);

// The cgroup that makes it part of one service or container, if any does.
std::optional<uint32_t> service_of(const Snapshot& snapshot, const Process& process);

}  // namespace numatop::findings
