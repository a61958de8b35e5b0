#include "profile/findings/diagnose/nodes.h"

#include <algorithm>
#include <climits>
#include <set>

namespace numatop::findings {
namespace {

// About what the kernel's watermarks keep free on a node that it has filled.
uint64_t reserve_of(uint64_t total) {
    return std::max(total / 40, std::min(total / 8, uint64_t{128} << 20));
}

bool fits(const os::NodeMemory& memory, uint64_t cache, uint64_t bytes) {
    if (!memory.free || !memory.total) return true;
    const auto less = [](uint64_t whole, uint64_t part) { return whole - std::min(whole, part); };
    const uint64_t unmapped_cache =
        less(cache, less(memory.mapped.value_or(0), memory.shmem.value_or(0)));
    return *memory.free + unmapped_cache > bytes + reserve_of(*memory.total);
}

NodeId find_home(const os::Topology& topology, const os::Node& node) {
    if (node.has_memory()) return node.id;
    for (const os::Node& other : topology.nodes) {
        if (other.has_memory() && topology.locality(node.id, other.id) == os::Locality::local) {
            return other.id;
        }
    }
    return node.id;
}

NodeId nearest_cpus(const os::Topology& topology, NodeId memory) {
    return std::ranges::min_element(topology.nodes, {},
                                    [&](const os::Node& node) {
                                        return std::tuple(
                                            node.cpus.empty(),
                                            topology.distance(node.id, memory).value_or(INT_MAX),
                                            !node.has_memory());
                                    })
        ->id;
}

// HBM answers a little later than DRAM, and delivers several times as much.
bool is_slower(const Machine& machine, NodeId memory, NodeId ordinary) {
    constexpr double kLatencyThatBandwidthExcuses = 1.5;
    const os::NodeSpeed &own = state_of(machine, memory).speed,
                        &other = state_of(machine, ordinary).speed;
    const auto ratio = [&](auto field) {
        return own.*field && other.*field
                   ? std::optional(static_cast<double>(*(own.*field)) / *(other.*field))
                   : std::nullopt;
    };
    const auto latency = ratio(&os::NodeSpeed::read_latency_ns);
    const auto bandwidth = ratio(&os::NodeSpeed::read_megabytes_per_second);
    if (bandwidth > 1) return latency > kLatencyThatBandwidthExcuses;
    if (latency || bandwidth) return latency > 1 || bandwidth.value_or(1) < 1;
    const auto far = latency_ns(machine, ordinary, memory),
               near = latency_ns(machine, ordinary, ordinary);
    if (has_measured_latencies(machine) && far && near &&
        *far > kLatencyThatBandwidthExcuses * *near)
        return true;
    // These come last: before Linux 6.7, HBM is put in a slow tier like any added memory.
    if (own.tier && other.tier && own.tier != other.tier) return own.tier > other.tier;
    return machine.topology.distance(ordinary, memory).value_or(INT_MAX) >= 2 * os::kLocalDistance;
}

}  // namespace

Nodes::Nodes(const Snapshot& snapshot) : snapshot_(snapshot), topology_(snapshot.machine.topology) {
    for (const os::Node& node : topology_.nodes) homes_.push_back(find_home(topology_, node));
    for (const os::Node& node : topology_.nodes) {
        if (!node.cpus.empty()) continue;
        const NodeId beside = home(nearest_cpus(topology_, node.id));
        if (is_slower(snapshot.machine, node.id, beside)) continue;
        fast_tiers_.push_back(node.id);
        homes_[&node - topology_.nodes.data()] = beside;
    }
}

bool Nodes::is_fast_tier(NodeId node) const {
    return std::ranges::binary_search(fast_tiers_, node);
}

bool Nodes::is_near(NodeId cpu_node, NodeId memory_node) const {
    if (home(memory_node) == home(cpu_node)) return true;
    // Several nodes of one socket may be equally near to its HBM.
    const auto distance =
        is_fast_tier(memory_node) ? topology_.distance(cpu_node, memory_node) : std::nullopt;
    return distance && distance == topology_.distance(home(memory_node), memory_node);
}

bool Nodes::is_in_lower_tier(NodeId node) const {
    const auto tier_of = [&](NodeId id) { return state_of(snapshot_.machine, id).speed.tier; };
    const auto ordinary = tier_of(home(nearest_cpus(topology_, node)));
    return ordinary && tier_of(node) > ordinary;
}

NodeId Nodes::home(NodeId cpu_node) const {
    const os::Node* node = topology_.find(cpu_node);
    return node ? homes_[node - topology_.nodes.data()] : cpu_node;
}

std::vector<NodeId> Nodes::homes_of(const std::vector<CpuId>& cpus) const {
    std::set<NodeId> homes;
    for (const CpuId cpu : cpus) homes.insert(home(topology_.node_of(cpu)));
    homes.erase(kNoNode);
    return {homes.begin(), homes.end()};
}

std::vector<CpuId> Nodes::cpus_at(NodeId home_node, const Process& process) const {
    std::vector<CpuId> cpus;
    for (const os::Node& node : topology_.nodes) {
        if (home(node.id) == home_node) cpus.insert(cpus.end(), node.cpus.begin(), node.cpus.end());
    }
    if (!process.cgroup) return cpus;
    const std::vector<CpuId>& cpuset = snapshot_.cgroups[*process.cgroup].cpus;
    if (!cpuset.empty()) {
        std::erase_if(cpus, [&](CpuId cpu) { return !std::ranges::binary_search(cpuset, cpu); });
    }
    return cpus;
}

double Nodes::distance_factor(NodeId cpu_node, NodeId memory_node) const {
    // Linux too takes an unstated distance to be twice the local one.
    const int distance = topology_.distance(cpu_node, memory_node).value_or(2 * os::kLocalDistance);
    return static_cast<double>(distance) / os::kLocalDistance;
}

bool Nodes::is_full(NodeId node) const {
    const os::NodeMemory& memory = state_of(snapshot_.machine, node).memory;
    if (!memory.free || memory.total.value_or(0) == 0) return false;
    return *memory.free <= reserve_of(*memory.total);
}

bool Nodes::has_room(NodeId node, uint64_t bytes) const {
    const os::NodeMemory& memory = state_of(snapshot_.machine, node).memory;
    return fits(memory, memory.evictable.value_or(0), bytes);
}

// Recordings of version 1 do not tell tmpfs from other files.
bool Nodes::has_cache_to_spare(NodeId node) const {
    const os::NodeMemory& memory = state_of(snapshot_.machine, node).memory;
    return fits(memory, memory.evictable.value_or(memory.file_pages.value_or(0)), 0);
}

bool names_nodes(std::string_view policy) {
    return policy.starts_with("bind") || policy.starts_with("prefer");
}

const std::vector<NodeId>& allowed_memory(const Snapshot& snapshot, const Process& process) {
    return process.allowed_nodes.empty() && process.cgroup
               ? snapshot.cgroups[*process.cgroup].memory_nodes
               : process.allowed_nodes;
}

bool may_allocate_on(const Snapshot& snapshot, const Process& process, NodeId node) {
    const std::vector<NodeId>& allowed = allowed_memory(snapshot, process);
    return allowed.empty() || std::ranges::binary_search(allowed, node);
}

std::optional<uint32_t> service_of(const Snapshot& snapshot, const Process& process) {
    if (!process.cgroup) return std::nullopt;
    const os::Cgroup& cgroup = snapshot.cgroups[*process.cgroup];
    const bool holds_anything = cgroup.path == "/" || cgroup.name.starts_with("session-");
    return holds_anything ? std::nullopt : process.cgroup;
}

}  // namespace numatop::findings
