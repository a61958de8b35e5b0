#include "profile/timer/calibration/calibration.h"

#include <gtest/gtest.h>

#include "common/base/cpu_time.h"

namespace numatop {
namespace {

using Origin = NodeLatency::Origin;

// Two sockets, and memory without CPUs beside the second.
Machine two_sockets_and_cxl() {
    return {.topology = {.nodes = {{NodeId{0}, {CpuId{0}}, 1 << 30, {10, 20, 30}},
                                   {NodeId{1}, {CpuId{1}}, 1 << 30, {20, 10, 15}},
                                   {NodeId{2}, {}, 1 << 30, {30, 15, 10}}}}};
}

void state_firmware_latencies(Machine& machine, std::array<uint64_t, 3> ns) {
    for (int16_t node = 0; node < 3; ++node) {
        machine.nodes.push_back({NodeId{node}});
        machine.nodes.back().speed.read_latency_ns = ns[node];
    }
}

std::vector<std::pair<double, Origin>> figures_of(const std::vector<NodeLatency>& matrix) {
    std::vector<std::pair<double, Origin>> figures;
    figures.reserve(matrix.size());
    for (const NodeLatency& entry : matrix) figures.emplace_back(entry.ns, entry.origin);
    return figures;
}

TEST(LatencyMatrix, TakesMeasurementsThenFirmwareThenDistances) {
    Machine machine = two_sockets_and_cxl();
    EXPECT_TRUE(complete_latencies(machine, {}).empty());

    state_firmware_latencies(machine, {50, 50, 200});
    const std::vector<NodeLatency> measured{{NodeId{0}, NodeId{1}, 170},
                                            {NodeId{0}, NodeId{0}, 100}};
    EXPECT_EQ(figures_of(complete_latencies(machine, measured)),
              (std::vector<std::pair<double, Origin>>{{100, Origin::measured},
                                                      {170, Origin::measured},
                                                      {300, Origin::distances},
                                                      {200, Origin::distances},
                                                      {100, Origin::firmware},
                                                      {400, Origin::firmware}}));

    machine.latencies = complete_latencies(machine, {});
    EXPECT_EQ(latency_ns(machine, NodeId{1}, NodeId{2}), 200);
    EXPECT_EQ(latency_ns(machine, NodeId{1}, NodeId{0}), 100);
    EXPECT_EQ(latency_ns(machine, NodeId{2}, NodeId{0}), std::nullopt);
}

TEST(LatencyMatrix, NodesAreEquallyFastOnlyIfAllWereMeasuredSo) {
    Machine machine = two_sockets_and_cxl();
    machine.topology.nodes[2].memory_bytes = 0;
    const auto equally_fast = [&](double remote, size_t pairs_measured = 4) {
        std::vector<NodeLatency> measured{{NodeId{0}, NodeId{0}, 100},
                                          {NodeId{1}, NodeId{1}, 101},
                                          {NodeId{0}, NodeId{1}, remote},
                                          {NodeId{1}, NodeId{0}, 99}};
        measured.resize(pairs_measured);
        machine.latencies = complete_latencies(machine, measured);
        return nodes_equally_fast(machine);
    };
    EXPECT_TRUE(equally_fast(102));
    EXPECT_FALSE(equally_fast(120));
    EXPECT_FALSE(equally_fast(102, 3));
}

// 64 nodes that are all this machine's first: as many threads, pages and chases as real ones take.
TEST(Calibration, StaysWithinItsBudgetOn64Nodes) {
    os::Topology topology = os::read_topology({}).value();
    topology.nodes.assign(64, topology.nodes.front());
    const Time start = monotonic_now(), start_cpu = own_cpu_time(CLOCK_THREAD_CPUTIME_ID);
    measure_latencies(topology);
    EXPECT_LT(seconds(own_cpu_time(CLOCK_THREAD_CPUTIME_ID) - start_cpu), 0.1);
    EXPECT_LT(seconds(monotonic_now() - start), 2);  // a busy machine adds to the 50 ms
}

TEST(Calibration, MeasuresALatencyThatMemoryCanHave) {
    os::Topology topology = os::read_topology({}).value();
    topology.nodes.resize(1);
    const std::vector<NodeLatency> measured = measure_latencies(topology);
    ASSERT_EQ(measured.size(), 1);
    EXPECT_GT(measured[0].ns, 40);
    EXPECT_LT(measured[0].ns, 500);
}

}  // namespace
}  // namespace numatop
