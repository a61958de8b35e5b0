#include "profile/findings/diagnose/flows.h"

namespace numatop::findings {

double seconds_per_weight(const Snapshot& snapshot, const Process& process) {
    const Counts& counts = process.counts;
    if (snapshot.measurement.basis == Basis::cpu_time) return 1;
    if (counts.weight <= 0) return 0;
    if (process.cpu.total() > 0) return process.cpu.total() / counts.weight;
    // A perf.data file may state neither CPU time nor a rate. Any rate ranks findings alike.
    constexpr double kAssumedRateHz = 1000;
    return static_cast<double>(counts.samples) /
           snapshot.measurement.rate_hz.value_or(kAssumedRateHz) / counts.weight;
}

void append_flows(const Snapshot& snapshot, const Nodes& nodes, const Process& process, Flows& to) {
    const double scale = seconds_per_weight(snapshot, process);
    for (const auto& [key, sums] : process.tallies) {
        const bool left_caches = key.outcome == Outcome::local || is_remote(key.outcome);
        const double seconds = sums.weight * scale;
        if (key.event != Event::access || !left_caches || key.cpu_node == kNoNode) continue;
        if (!(seconds > 0)) continue;
        const NodeId home = nodes.home(key.cpu_node);
        // A local page that came from another socket's cache is not misplaced.
        const bool remote = is_remote(key.outcome) && !nodes.is_near(key.cpu_node, key.memory_node);
        to.push_back({.process = &process,
                      .thread = key.thread,
                      .region = key.region,
                      .stack = key.stack,
                      .cpu = key.cpu_node,
                      .home = home,
                      .memory = remote ? key.memory_node : home,
                      .remote = remote,
                      .to_slow_tier = key.outcome == Outcome::remote_cpuless &&
                                      !nodes.is_fast_tier(key.memory_node),
                      .samples = sums.samples,
                      .seconds = seconds});
    }
}

uint64_t samples_in(std::span<const Flow> flows) {
    uint64_t sum = 0;
    for (const Flow& flow : flows) sum += flow.samples;
    return sum;
}

double seconds_in(std::span<const Flow> flows) {
    double sum = 0;
    for (const Flow& flow : flows) sum += flow.seconds;
    return sum;
}

double cost_of(const Nodes& nodes, std::span<const Flow> flows) {
    double sum = 0;
    for (const Flow& flow : flows) {
        if (flow.remote) sum += flow.seconds * nodes.distance_factor(flow.cpu, flow.memory);
    }
    return sum;
}

std::vector<NodeId> main_nodes(std::span<const Flow> flows, NodeId Flow::* field) {
    constexpr double kCovered = 0.9;
    std::vector<NodeId> nodes;
    double covered = 0;
    for (const auto& part : parts_by(flows, field)) {
        if (covered >= kCovered) break;
        nodes.push_back(part.key);
        covered += part.share;
    }
    std::ranges::sort(nodes);
    return nodes;
}

}  // namespace numatop::findings
