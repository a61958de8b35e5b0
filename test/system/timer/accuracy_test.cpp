// On real hardware, is the right operand blamed? One node is enough to tell, by the region.
//
// Each run has about 4,000 samples, so 3 points are 4 standard errors of independent ones.

#include <gtest/gtest.h>
#include <unistd.h>

#include "test/support/programs.h"
#include "test/support/split_runs.h"

#ifdef __x86_64__

namespace numatop::test {
namespace {

constexpr const char* kFast = "--no-chains -F 5000";

class TimerAccuracy : public ::testing::Test {
protected:
    void SetUp() override { SKIP_UNLESS_ROOT(); }

    static void expect_true_split(const SplitRun& run, double tolerance = 0.03) {
        SCOPED_TRACE(run.command);
        EXPECT_NEAR(run.sampled_b_share(), run.true_b_share(), tolerance);
        EXPECT_GT(run.a.samples + run.b.samples, 0.85 * (run.process.samples - run.process.kernel));
    }

    static double cached_share(const SplitRun& run) {
        return (run.a.cached + run.b.cached) / (run.a.samples + run.b.samples);
    }
};

TEST_F(TimerAccuracy, FindsTheTrueSplitOfEachAccessPattern) {
    for (const SplitRun& run : profile_splits(
             kFast, {"split stream seconds=1", "split gather seconds=1", "split scatter seconds=1",
                     "split chase seconds=1", "split copy seconds=1", "split mixed seconds=1",
                     "split regions seconds=1"})) {
        expect_true_split(run);
        EXPECT_LT(cached_share(run), 0.02) << run.command;
    }
}

TEST_F(TimerAccuracy, TellsWhatIsCachedFromWhatIsNot) {
    const auto runs = profile_splits(kFast, {"split small seconds=1", "split zipf seconds=1"});
    const SplitRun& small = runs[0];
    expect_true_split(small);
    EXPECT_GT(small.b.cached, 0.95 * small.b.samples);
    EXPECT_LT(small.a.cached, 0.02 * small.a.samples);

    // A third of the accesses go past the hottest megabyte, and those are the slow ones.
    const SplitRun& zipf = runs[1];
    expect_true_split(zipf);
    EXPECT_LT(cached_share(zipf), 0.5);
}

// A sampler that is in step with the work reads anything from 0 to 100%. One that is not errs by up
// to 1.3 points (one standard error) on a busy machine, where a time slice sees only one phase.
constexpr double kInStepTolerance = 0.06;
constexpr const char* kInStep = "split gather cycle=1 threads=2 seconds=2.5";

TEST_F(TimerAccuracy, DoesNotLockOntoAMillisecondCycle) {
    expect_true_split(profile_splits("--no-chains -F 1000", {kInStep})[0], kInStepTolerance);
}

TEST_F(TimerAccuracy, DoesNotLockOntoAMillisecondCycleWithoutPrivileges) {
    SKIP_WITHOUT_PROGRAM("setpriv");
    if (std::stoi(run("cat /proc/sys/kernel/perf_event_paranoid").out) > 2) {
        GTEST_SKIP() << "perf_event_paranoid lets no plain user sample";
    }
    expect_true_split(profile_splits("--no-chains -F 1000", {kInStep},
                                     "setpriv --reuid 65534 --regid 65534 --clear-groups")[0],
                      kInStepTolerance);
}

}  // namespace
}  // namespace numatop::test

#else

TEST(Accuracy, HoldsOnThisArchitecture) {
    GTEST_SKIP() << "the tests of the timer's accuracy need x86-64";
}

#endif
