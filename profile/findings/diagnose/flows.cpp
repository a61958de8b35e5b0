#include "profile/findings/diagnose/flows.h"

namespace numatop::findings {
namespace {

// Absent unless its accesses left the caches.
std::optional<Flow> route_of(const Nodes& nodes, const Process& process, const TallyKey& key) {
    const bool left_caches = key.outcome == Outcome::local || is_remote(key.outcome);
    if (!left_caches || key.cpu_node == kNoNode) return std::nullopt;
    const NodeId home = nodes.home(key.cpu_node);
    const bool is_far = is_remote(key.outcome) && !nodes.is_near(key.cpu_node, key.memory_node);
    // What came from another node's cache would do so wherever its page lay.
    const bool remote = is_far && key.level != perf::MemoryLevel::remote_cache;
    return Flow{.process = &process,
                .thread = key.thread,
                .region = key.region,
                .object = key.object,
                .stack = key.stack,
                .cpu = key.cpu_node,
                .home = home,
                .memory = is_far ? key.memory_node : home,
                .remote = remote,
                .to_slow_tier =
                    key.outcome == Outcome::remote_cpuless && !nodes.is_fast_tier(key.memory_node)};
}

// Beside PEBS or IBS the wait is in tallies of its own, so it is shared out over the flows.
void add_wait(const Nodes& nodes, const Process& process, std::span<Flow> flows) {
    struct Sums {
        Counts counts;
        double seconds = 0;
    };
    absl::flat_hash_map<std::tuple<ThreadIndex, RegionIndex, ObjectIndex, NodeId, NodeId>, Sums>
        routes;
    const auto sums_of = [&](const Flow& flow) -> Sums& {
        return routes[{flow.thread, flow.region, flow.object, flow.cpu, flow.memory}];
    };
    for (const Tally& tally : process.tallies) {
        if (const auto flow = route_of(nodes, process, tally.key)) sums_of(*flow).counts.add(tally);
    }
    for (const Flow& flow : flows) sums_of(flow).seconds += flow.seconds;
    for (Flow& flow : flows) {
        const Sums& sums = sums_of(flow);
        flow.wait = sums.counts.wait_seconds * flow.seconds / sums.seconds;
        flow.doubtful_wait = sums.counts.doubtful_seconds * flow.seconds / sums.seconds;
    }
}

}  // namespace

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
    const size_t first = to.size();
    for (const auto& [key, sums] : process.tallies) {
        auto flow = key.event == Event::access ? route_of(nodes, process, key) : std::nullopt;
        if (!flow || !(sums.weight * scale > 0)) continue;
        flow->samples = sums.samples;
        flow->wait = flow->seconds = sums.weight * scale;
        to.push_back(*flow);
    }
    if (snapshot.measurement.has_wait) add_wait(nodes, process, std::span(to).subspan(first));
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
