#include "profile/engine/node_table.h"

namespace numatop {
namespace {

Outcome outcome_of(os::Locality locality) {
    switch (locality) {
    case os::Locality::local: return Outcome::local;
    case os::Locality::same_socket: return Outcome::remote_same_socket;
    case os::Locality::other_socket: return Outcome::remote_other_socket;
    case os::Locality::cpuless: return Outcome::remote_cpuless;
    }
    return Outcome::unknown;
}

}  // namespace

NodeTable::NodeTable(const os::Topology& topology) : units_(topology.units) {
    if (topology.nodes.empty()) return;
    if (topology.nodes.size() == 1) only_node_ = topology.nodes.front().id;
    width_ = raw(topology.nodes.back().id) + 1;
    outcomes_.assign(width_ * width_, Outcome::unknown);
    for (const os::Node& from : topology.nodes) {
        for (const CpuId cpu : from.cpus) {
            const auto index = static_cast<size_t>(raw(cpu));
            if (index >= cpu_nodes_.size()) cpu_nodes_.resize(index + 1, kNoNode);
            cpu_nodes_[index] = topology.node_of(cpu);
        }
        if (from.cpus.empty()) continue;
        for (const os::Node& to : topology.nodes) {
            outcomes_[raw(from.id) * width_ + raw(to.id)] =
                outcome_of(topology.locality(from.id, to.id));
        }
    }
}

}  // namespace numatop
