#include "profile/snapshot/machine.h"

#include "profile/snapshot/node_latency.h"

namespace numatop {

const NodeLatency* find_latency(const Machine& machine, NodeId from, NodeId to) {
    const auto pair_of = [](const NodeLatency& entry) { return std::pair(entry.from, entry.to); };
    const auto it = std::ranges::lower_bound(machine.latencies, std::pair(from, to), {}, pair_of);
    return it != machine.latencies.end() && it->from == from && it->to == to ? &*it : nullptr;
}

std::optional<double> latency_ns(const Machine& machine, NodeId from, NodeId to) {
    const NodeLatency* entry = find_latency(machine, from, to);
    return entry != nullptr ? std::optional(entry->ns) : std::nullopt;
}

bool nodes_equally_fast(const Machine& machine) {
    constexpr double kNoise = 1.05;
    bool has_remote = false;
    for (const NodeLatency& entry : machine.latencies) {
        const std::optional<double> local = latency_ns(machine, entry.from, entry.from);
        if (entry.origin != NodeLatency::Origin::measured) return false;
        if (local && entry.ns > kNoise * *local) return false;
        has_remote |= local && entry.from != entry.to;
    }
    return has_remote;
}

}  // namespace numatop
