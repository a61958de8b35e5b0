#include <algorithm>
#include <map>

#include "profile/timer/calibration/calibration.h"

namespace numatop {
namespace {

using Origin = NodeLatency::Origin;

// HMAT, as the kernel passes it on, has a node's latency only from its nearest CPUs.
std::optional<double> firmware_ns(const Machine& machine, NodeId from, NodeId to) {
    const auto ns = state_of(machine, to).speed.read_latency_ns;
    if (!ns || *ns == 0) return std::nullopt;
    const os::Topology& topology = machine.topology;
    const bool is_nearest = std::ranges::none_of(topology.nodes, [&](const os::Node& other) {
        return !other.cpus.empty() && topology.distance(other.id, to) < topology.distance(from, to);
    });
    return is_nearest ? std::optional(static_cast<double>(*ns)) : std::nullopt;
}

int distance_of(const Machine& machine, const NodeLatency& pair) {
    constexpr int kUsualRemoteDistance = 2 * os::kLocalDistance;
    const int usual = pair.from == pair.to ? os::kLocalDistance : kUsualRemoteDistance;
    return std::max(machine.topology.distance(pair.from, pair.to).value_or(usual), 1);
}

}  // namespace

std::vector<NodeLatency> complete_latencies(const Machine& machine,
                                            const std::vector<NodeLatency>& measured) {
    std::map<std::pair<NodeId, NodeId>, double> measured_ns;
    for (const NodeLatency& entry : measured) measured_ns[{entry.from, entry.to}] = entry.ns;

    std::vector<NodeLatency> matrix;
    for (const os::Node& from : machine.topology.nodes) {
        for (const os::Node& to : machine.topology.nodes) {
            if (from.cpus.empty() || !to.has_memory()) continue;
            if (const auto it = measured_ns.find({from.id, to.id}); it != measured_ns.end()) {
                matrix.push_back({from.id, to.id, it->second, Origin::measured});
                continue;
            }
            const std::optional<double> ns = firmware_ns(machine, from.id, to.id);
            matrix.push_back(
                {from.id, to.id, ns.value_or(0), ns ? Origin::firmware : Origin::distances});
        }
    }
    // The best known of the nearest pairs sets the scale.
    const auto best = std::ranges::min_element(matrix, {}, [&](const NodeLatency& entry) {
        return std::pair(entry.origin, distance_of(machine, entry));
    });
    if (best == matrix.end() || best->origin == Origin::distances) return {};
    const double ns_per_distance = best->ns / distance_of(machine, *best);
    const double firmware_scale =
        best->ns / firmware_ns(machine, best->from, best->to).value_or(best->ns);
    for (NodeLatency& entry : matrix) {
        if (entry.origin == Origin::firmware) entry.ns *= firmware_scale;
        if (entry.origin == Origin::distances)
            entry.ns = ns_per_distance * distance_of(machine, entry);
    }
    return matrix;
}

}  // namespace numatop
