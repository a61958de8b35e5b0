// In the `cxl` guest: CPUs 0 and 1 have memory, CPU 2 has none and is nearest to node 1, and node 3
// has no CPU. Emulated remote memory is no slower, so the workload sets the split by its own clock.

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/auxv.h>

#include "test/support/programs.h"
#include "test/support/split_runs.h"

namespace numatop::test {
namespace {

constexpr const char* kOptions = "--no-chains -F 1000";

// The arrays are many times the size of the cache that the guest is believed to have.
std::string split_on(int cpu, const std::string& arguments) {
    return fmt::format("taskset -c {} split {} mib=32 cycle=17", cpu, arguments);
}

// Runs the commands until each has enough samples for 3 points to be over three and a half standard
// errors, even if a busy host made QEMU drop ticks at random. Every run counts. Yields the last.
std::vector<SplitRun> expect_true_shares(const std::vector<std::string>& commands) {
    constexpr double kEnoughSamples = 3000;
    constexpr int kMostRounds = 8;
    struct Sum {
        double samples = 0, measured = 0, truth = 0;
    };
    std::vector<Sum> sums(commands.size());
    std::vector<SplitRun> last(commands.size());
    for (int round = 0; round < kMostRounds; ++round) {
        std::vector<std::string> wanting;
        for (size_t at = 0; at < commands.size(); ++at) {
            if (sums[at].samples < kEnoughSamples) wanting.push_back(commands[at]);
        }
        if (wanting.empty()) break;
        for (const SplitRun& run : profile_splits(kOptions, wanting)) {
            const size_t at = std::ranges::find(commands, run.command) - commands.begin();
            // The workload does not time the kernel's clearing of its pages, which has its own
            // region.
            const double remote = run.a.remote + run.b.remote;
            const double samples = run.a.local + run.b.local + remote;
            sums[at].samples += samples;
            sums[at].measured += remote;
            sums[at].truth += samples * run.true_b_share();
            last[at] = run;
        }
    }
    for (size_t at = 0; at < commands.size(); ++at) {
        const auto [samples, measured, truth] = sums[at];
        fmt::print("{}: true {:.3f}, measured {:.3f} from {} samples\n", commands[at],
                   truth / samples, measured / samples, samples);
        EXPECT_GE(samples, kEnoughSamples) << commands[at];
        EXPECT_NEAR(measured / samples, truth / samples, 0.03) << commands[at];
    }
    return last;
}

TEST(RemoteShare, IsTrueForEachAccessPattern) {
    std::vector<std::string> commands;
    for (const std::string pattern : {"stream", "gather", "scatter", "chase", "copy"}) {
        commands.push_back(split_on(0, pattern + " a=0 b=1 share=0.7 seconds=3.4"));
    }
    for (const SplitRun& run : expect_true_shares(commands)) {
        EXPECT_EQ(run.a.remote + run.b.local, 0) << run.command;
    }
}

#ifdef __aarch64__
TEST(RemoteShare, IsTrueForTaggedPointers) {
    expect_true_shares({split_on(0, "tagged a=0 b=1 share=0.7 seconds=3.4")});
}

TEST(RemoteShare, IsTrueForSve) {
    if ((::getauxval(AT_HWCAP) & HWCAP_SVE) == 0) GTEST_SKIP() << "needs a CPU with SVE";
    expect_true_shares({split_on(0, "vectors a=0 b=1 share=0.7 seconds=3.4")});
}
#endif

TEST(RemoteShare, LeavesOutALoopThatStaysInCache) {
    const auto runs =
        profile_splits(kOptions, {split_on(0, "small a=0 b=1 share=0.5 seconds=1.5")});
    EXPECT_LT(runs[0].remote_share.value_or(1), 0.1);
    EXPECT_GT(runs[0].b.cached, 0.95 * runs[0].b.samples);
}

TEST(RemoteShare, KnowsNodesWithoutMemoryAndWithoutCpus) {
    const auto runs = expect_true_shares(
        {split_on(0, "gather a=0 b=3 seconds=3.4"), split_on(2, "gather a=1 b=0 seconds=3.4")});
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
    const auto runs = expect_true_shares({split_on(0, "gather b=1 share=0.3 seconds=4")});
    ASSERT_GT(std::stol(run(hint_faults).out), faults_before + 100);
    const SplitRun& split = runs[0];
    EXPECT_LT(split.a.unknown / split.a.samples, split.b.unknown / split.b.samples + 0.05);
}

}  // namespace
}  // namespace numatop::test
