// In the `cxl` guest: CPUs 0 and 1 have memory, CPU 2 has none and is nearest to node 1, and node 3
// has no CPU. Emulated remote memory is no slower, so the workload sets the split by its own clock.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>

#include "test/support/programs.h"
#include "test/support/split_runs.h"

namespace numatop::test {
namespace {

constexpr const char* kOptions = "--no-chains -F 1000";

// The arrays are many times the size of the cache that the guest is believed to have.
std::string split_on(int cpu, const std::string& arguments) {
    return fmt::format("taskset -c {} split {} mib=32 cycle=17", cpu, arguments);
}

void expect_remote_share(const SplitRun& run, double truth) {
    fmt::print("{}: true {:.3f}, measured {:.3f}, {} unknown and {} kernel of {}\n", run.command,
               truth, run.remote_share.value_or(-1), run.process.unknown, run.process.kernel,
               run.process.samples);
    const double samples = run.process.local + run.process.remote;
    ASSERT_GT(samples, 50) << run.command;
    // Samples at every tick would follow the workload's cycle almost exactly. The error comes from
    // those that are missing: few, unless a busy host keeps QEMU from delivering the ticks.
    const double missing = std::max(0.0, 1 - samples / (1000 * (run.a_seconds + run.b_seconds)));
    const double standard_error = std::sqrt(truth * (1 - truth) * missing / samples);
    EXPECT_NEAR(run.remote_share.value_or(-1), truth, std::max(0.03, 6 * standard_error))
        << run.command;
}

TEST(RemoteShare, IsTrueForEachAccessPattern) {
    std::vector<std::string> commands;
    for (const std::string pattern : {"stream", "gather", "scatter", "chase", "copy"}) {
        commands.push_back(split_on(0, pattern + " a=0 b=1 share=0.7 seconds=2"));
    }
    for (const SplitRun& run : profile_splits(kOptions, commands)) {
        expect_remote_share(run, run.true_b_share());
        EXPECT_EQ(run.a.remote + run.b.local, 0) << run.command;
    }
}

TEST(RemoteShare, LeavesOutALoopThatStaysInCache) {
    const auto runs =
        profile_splits(kOptions, {split_on(0, "small a=0 b=1 share=0.5 seconds=1.5")});
    EXPECT_LT(runs[0].remote_share.value_or(1), 0.1);
    EXPECT_GT(runs[0].b.cached, 0.95 * runs[0].b.samples);
}

TEST(RemoteShare, KnowsNodesWithoutMemoryAndWithoutCpus) {
    const auto runs = profile_splits(kOptions, {split_on(0, "gather a=0 b=3 seconds=1.5"),
                                                split_on(2, "gather a=1 b=0 seconds=1.5")});
    for (const SplitRun& run : runs) expect_remote_share(run, run.true_b_share());
    EXPECT_GT(runs[0].cpuless_share, 0.8);
    EXPECT_GT(runs[1].other_socket_share, 0.8);
}

// Makes AutoNUMA mark a process's pages ten times as often as it would.
class EagerAutoNuma : public ::testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(run("cat /proc/sys/kernel/numa_balancing").out, "1\n");
        run("mount -t debugfs debugfs /sys/kernel/debug");
        ASSERT_EQ(set_scan(100, 100, 100), 0);
    }
    void TearDown() override { set_scan(1000, 1000, 60000); }

private:
    static int set_scan(int delay, int shortest, int longest) {
        return run(fmt::format(
                       "cd /sys/kernel/debug/sched/numa_balancing && echo {} >scan_delay_ms && "
                       "echo {} >scan_period_min_ms && echo {} >scan_period_max_ms",
                       delay, shortest, longest))
            .status;
    }
};

// Only the local array has no policy, so only its pages are marked, and on Linux 6.1 hidden.
TEST_F(EagerAutoNuma, DoesNotSkewTheRemoteShare) {
    const std::string hint_faults = "awk '/^numa_hint_faults /{print $2}' /proc/vmstat";
    const long faults_before = std::stol(run(hint_faults).out);
    const auto runs = profile_splits(kOptions, {split_on(0, "gather b=1 share=0.5 seconds=4")});
    ASSERT_GT(std::stol(run(hint_faults).out), faults_before + 100);
    const SplitRun& split = runs[0];
    EXPECT_LT(split.a.unknown / split.a.samples, split.b.unknown / split.b.samples + 0.05);
    // The workload's clock counts the hinting faults as time on A, so the truth is by region.
    expect_remote_share(split, split.sampled_b_share());
}

}  // namespace
}  // namespace numatop::test
