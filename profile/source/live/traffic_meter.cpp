#include "profile/source/live/traffic_meter.h"

namespace numatop::live {
namespace {

// The counters cannot tell apart the sub-NUMA clusters of a socket.
std::vector<NodeId> nodes_of_socket(const os::Topology& topology, CpuId cpu) {
    const os::Node* own = topology.find(topology.node_of(cpu));
    std::vector<NodeId> nodes;
    if (own == nullptr) return nodes;
    for (const os::Node& node : topology.nodes) {
        if (&node == own || (own->socket && node.socket == own->socket)) nodes.push_back(node.id);
    }
    return nodes;
}

}  // namespace

Result<TrafficMeter> TrafficMeter::open(perf::Kernel& kernel,
                                        const std::vector<perf::TrafficCounter>& counters,
                                        const os::Topology& topology) {
    TrafficMeter meter;
    for (const perf::TrafficCounter& counter : counters) {
        for (const CpuId cpu : counter.code.cpus) {
            const Traffic traffic{
                .kind = counter.link ? Traffic::Kind::link : Traffic::Kind::memory,
                .link = counter.link.value_or(0),
                .nodes = nodes_of_socket(topology, cpu)};
            auto figure = std::ranges::find(meter.figures_, traffic, &Figure::traffic);
            if (figure == meter.figures_.end()) figure = meter.figures_.insert(figure, {traffic});
            figure->counters.push_back(
                {TRY(kernel.open(counter.code.attr(), {cpu}, nullptr)), counter.bytes_per_count});
        }
    }
    return meter;
}

std::vector<Traffic> TrafficMeter::take() {
    std::vector<Traffic> taken;
    for (Figure& figure : figures_) {
        double bytes = 0;
        bool complete = true;
        for (Counter& counter : figure.counters) {
            const perf::Reading now = counter.event->read().value_or(counter.reading);
            const perf::Reading before = std::exchange(counter.reading, now);
            const std::optional<double> multiplexing = now.multiplexing_since(before);
            complete = complete && multiplexing;
            bytes += static_cast<double>(now.count - before.count) * counter.bytes_per_count *
                     multiplexing.value_or(0);
        }
        if (!complete) continue;
        taken.push_back(figure.traffic);
        taken.back().bytes = static_cast<uint64_t>(bytes);
    }
    return taken;
}

}  // namespace numatop::live
