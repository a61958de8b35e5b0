// Memory and processes that are gone a moment after their samples.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <csignal>

#include "common/perf/kernel.h"
#include "profile/run/live_run.h"
#include "profile/snapshot/enum_names.h"
#include "test/support/programs.h"

namespace numatop::test {
namespace {

struct Buffers {
    int mib, life_ms;
    double far_share;
};

class ShortLivedBuffers : public testing::TestWithParam<Buffers> {};

TEST_P(ShortLivedBuffers, AreJudgedByTheirOwnPages) {
    const auto [mib, life_ms, far_share] = GetParam();
    Background workload(
        fmt::format("{} {} {} {}", workload_path("buffers"), mib, life_ms, far_share));
    workload.read_line();
    constexpr Time kInterval = std::chrono::seconds(1);
    const auto run = LiveRun::open({.sampling = {.pids = {ProcessId{workload.pid()}},
                                                 .fixed_rate_hz = 1000,
                                                 .collection = {.chains = Chains::of_focus}},
                                    .first_interval = kInterval,
                                    .interval = kInterval,
                                    .time_limit = std::chrono::seconds(90)},
                                   perf::real_kernel())
                         .value();
    // By the page, cached or not: a small buffer does stay in the cache.
    const uint64_t enough = far_share > 0 ? 8000 : 1000;
    std::map<Doubt, uint64_t> doubts;
    uint64_t placed = 0;
    double far = 0, weight = 0;
    while (placed < enough && !run->is_ending()) {
        run->advance().value();
        const Snapshot snapshot = run->close_interval().value();
        for (const auto& [key, sums] : snapshot.processes.at(0).tallies) {
            const Function& function = snapshot.code[snapshot.code.leaf_function(key.stack)];
            if (function.name.find("read_some") == std::string::npos) continue;
            doubts[key.doubt] += sums.samples;
            if (key.memory_node == kNoNode) continue;
            placed += sums.samples;
            weight += sums.weight;
            if (key.memory_node != key.cpu_node) far += sums.weight;
        }
    }
    ::kill(workload.pid(), SIGTERM);
    const double truth = std::stod(workload.read_line());
    const double measured = far / weight;
    fmt::print("true {:.3f}, measured {:.3f};", truth, measured);
    for (const auto& [doubt, samples] : doubts) fmt::print(" {} {}", name_of(doubt), samples);
    fmt::print("\n");
    EXPECT_GE(placed, enough);
    EXPECT_NEAR(measured, truth, far_share > 0 ? 0.03 : 0.005);
}

INSTANTIATE_TEST_SUITE_P(Sizes, ShortLivedBuffers,
                         testing::Values(Buffers{1, 10, 0}, Buffers{8, 40, 0}, Buffers{1, 10, 0.82},
                                         Buffers{32, 200, 0.82}));

}  // namespace
}  // namespace numatop::test
