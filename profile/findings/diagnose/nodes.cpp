#include "profile/findings/diagnose/nodes.h"

#include <algorithm>
#include <map>
#include <set>

namespace numatop::findings {
namespace {

// Half a CPU of other work does not make a node too busy.
constexpr double kToleratedCpus = 0.5;

// About what the kernel's watermarks keep free on a node that it has filled.
uint64_t reserve_of(uint64_t total) {
    return std::max(total / 40, std::min(total / 8, uint64_t{128} << 20));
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

}  // namespace

Nodes::Nodes(const Snapshot& snapshot) : snapshot_(snapshot), topology_(snapshot.machine.topology) {
    for (const os::Node& node : topology_.nodes) homes_.push_back(find_home(topology_, node));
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
    if (!memory.free || !memory.total) return true;
    const uint64_t cache = memory.file_pages.value_or(0);
    const uint64_t unmapped_cache = cache - std::min(cache, memory.mapped.value_or(0));
    return *memory.free + unmapped_cache > bytes + reserve_of(*memory.total);
}

bool Nodes::can_absorb(std::span<const LoadShift> shifts) const {
    const double duration = seconds(snapshot_.duration);
    std::map<NodeId, double> gains;
    for (const LoadShift& shift : shifts) {
        gains[home(shift.from)] -= shift.seconds;
        gains[home(shift.to)] += shift.seconds;
    }
    return std::ranges::all_of(gains, [&](const auto& gain) {
        double idle = 0;
        for (const os::Node& node : topology_.nodes) {
            if (home(node.id) != gain.first) continue;
            idle += static_cast<double>(node.cpus.size()) * duration -
                    state_of(snapshot_.machine, node.id).busy_seconds.value_or(0);
        }
        return gain.second <= std::max(idle, 0.0) + kToleratedCpus * duration;
    });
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
