#pragma once

#include <vector>

#include "profile/snapshot/snapshot.h"

namespace numatop::findings {

// What findings ask of the machine's nodes.
class Nodes {
public:
    explicit Nodes(const Snapshot& snapshot);

    // The node whose memory is local to this node's CPUs: itself, unless it has none. For fast
    // memory without CPUs, such as HBM, the home of the CPUs nearest to it.
    NodeId home(NodeId cpu_node) const;
    std::vector<NodeId> homes_of(const std::vector<CpuId>& cpus) const;

    // The CPUs whose home is this node, and that the process's cpuset allows.
    std::vector<CpuId> cpus_at(NodeId home, const Process& process) const;

    // Memory without CPUs that is no slower than the ordinary memory beside it.
    bool is_fast_tier(NodeId node) const;
    // Whether nothing better is within reach of these CPUs.
    bool is_near(NodeId cpu_node, NodeId memory_node) const;
    // Whether the kernel can promote pages from it.
    bool is_in_lower_tier(NodeId node) const;

    // Distance as a multiple of the local one.
    double distance_factor(NodeId cpu_node, NodeId memory_node) const;

    // No page is free beyond the kernel's reserve.
    bool is_full(NodeId node) const;
    // Counts page cache that nobody maps as room, but not tmpfs. True where the node's memory is
    // unknown.
    bool has_room(NodeId node, uint64_t bytes) const;
    // Whether it has page cache to give up, or may have.
    bool has_cache_to_spare(NodeId node) const;

private:
    const Snapshot& snapshot_;
    const os::Topology& topology_;
    std::vector<NodeId> homes_;  // beside topology_.nodes
    std::vector<NodeId> fast_tiers_;
};

// Whether a policy, as numa_maps prints it, names the nodes that pages must or should come from.
bool names_nodes(std::string_view policy);

// The nodes that its cpuset takes memory from; empty where unknown.
const std::vector<NodeId>& allowed_memory(const Snapshot& snapshot, const Process& process);
bool may_allocate_on(const Snapshot& snapshot, const Process& process, NodeId node);

// The cgroup that makes it part of one service or container, if any does.
std::optional<uint32_t> service_of(const Snapshot& snapshot, const Process& process);

inline bool has_measured_latencies(const Machine& machine) {
    return !machine.latencies.empty() && std::ranges::all_of(machine.latencies, [](auto& latency) {
        return latency.origin == NodeLatency::Origin::measured;
    });
}

inline double per_second(const Snapshot& snapshot, std::optional<uint64_t> counter) {
    return snapshot.duration > Time{} ? counter.value_or(0) / seconds(snapshot.duration) : 0;
}

}  // namespace numatop::findings
