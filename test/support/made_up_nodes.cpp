#include "test/support/made_up_nodes.h"

#include "common/perf/kernel.h"
#include "profile/snapshot/merge.h"

namespace numatop::test {
namespace {

class MadeUpProbe final : public LiveProbe {
public:
    explicit MadeUpProbe(std::function<NodeId(VirtualAddress)> node_of_page)
        : LiveProbe(os::Root()), node_of_page_(std::move(node_of_page)) {}

    Result<std::vector<NodeId>> page_nodes(ThreadId task,
                                           std::span<const VirtualAddress> addresses) override {
        std::vector<NodeId> nodes = TRY(LiveProbe::page_nodes(task, addresses));
        for (size_t at = 0; at < nodes.size(); ++at) {
            if (nodes[at] != kNoNode) nodes[at] = node_of_page_(addresses[at]);
        }
        return nodes;
    }

private:
    std::function<NodeId(VirtualAddress)> node_of_page_;
};

}  // namespace

os::Topology MadeUpNodes::topology() const {
    os::Topology machine = os::read_topology(os::Root()).value();
    constexpr uint64_t kNodeBytes = uint64_t{8} << 30;
    std::vector<os::Node> nodes{{NodeId{0}, {}, kNodeBytes, {os::kLocalDistance, distance}, 0},
                                {NodeId{1}, {}, kNodeBytes, {distance, os::kLocalDistance}, 1}};
    for (const os::Node& real : machine.nodes) {
        for (const CpuId cpu : real.cpus)
            nodes[raw(cpu) < first_cpu_of_node_1 ? 0 : 1].cpus.push_back(cpu);
    }
    machine.nodes = std::move(nodes);
    return machine;
}

std::unique_ptr<LiveRun> MadeUpNodes::start(LiveOptions options) const {
    options.sampling.source = SourceChoice::timer;
    const os::Topology nodes = topology();
    auto source = open_live_source(options.sampling, nodes, perf::real_kernel()).value();
    return std::make_unique<LiveRun>(std::move(options), nodes, std::move(source),
                                     std::make_unique<MadeUpProbe>(node_of_page));
}

Snapshot MadeUpNodes::profile(pid_t pid, Time length, SamplingOptions sampling) const {
    using std::chrono::seconds;
    sampling.pids = {ProcessId{pid}};
    const auto run = start({.sampling = std::move(sampling),
                            .first_interval = seconds(1),
                            .interval = seconds(1),
                            .time_limit = length});
    SnapshotMerger merger;
    do {
        run->advance().value();
        merger.add(run->close_interval().value());
    } while (!run->is_ending());
    Snapshot whole = merger.take();
    // It was read from the real nodes.
    for (Process& process : whole.processes) {
        process.residency.reset();
        for (Region& region : process.regions) region.residency.reset();
    }
    return whole;
}

}  // namespace numatop::test
