// Real stalls on this machine's cores, with every page on a made-up node at twice the latency.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "common/os/process_status.h"
#include "profile/findings/findings.h"
#include "profile/snapshot/merge.h"
#include "test/support/made_up_nodes.h"
#include "test/support/programs.h"

namespace numatop::test {
namespace {

class AllMemoryRemote : public testing::Test {
protected:
    void SetUp() override { SKIP_UNLESS_ROOT(); }

    // It has filled its data before we look, and is watched until it has run for half a second.
    static Snapshot profile(const std::string& loop) {
        using namespace std::chrono_literals;
        const Background workload(
            fmt::format("taskset -c 0 {} {} 100 262144h", workload_path("loops"), loop));
        const auto cpu_seconds = [&] {
            return os::read_process_stat(os::Root(), ProcessId{workload.pid()}).value().cpu_seconds;
        };
        EXPECT_TRUE(eventually(
            [&] {
                return os::list_threads(os::Root(), ProcessId{workload.pid()}).size() > 1 &&
                       cpu_seconds() > 1;
            },
            60s));
        const MadeUpNodes nodes{.node_of_page = [](VirtualAddress) { return NodeId{1}; }};
        SnapshotMerger merger;
        for (const double start = cpu_seconds(); cpu_seconds() < start + 0.5;) {
            merger.add(nodes.profile(workload.pid(), 1s, {.fixed_rate_hz = 2000}));
        }
        return merger.take();
    }
};

TEST_F(AllMemoryRemote, a_pointer_chase_would_gain_half) {
    const Snapshot snapshot = profile("chase");
    if (!snapshot.measurement.has_wait) GTEST_SKIP() << "this CPU's interrupts do not show wait";
    const std::vector<Finding> findings = find_problems(snapshot);
    ASSERT_EQ(findings.size(), 1) << why_no_findings(snapshot);
    const Gain gain = findings[0].gain.value();
    RecordProperty("gain", gain_phrase(gain));
    EXPECT_NEAR(gain.value, 0.5, 0.08);
    EXPECT_TRUE(gain.low < 0.49 && 0.49 < gain.high) << gain_phrase(gain);
}

TEST_F(AllMemoryRemote, work_that_is_bound_by_computing_raises_nothing) {
    const Snapshot snapshot = profile("roots");
    if (!snapshot.measurement.has_wait) GTEST_SKIP() << "this CPU's interrupts do not show wait";
    for (const Finding& finding : find_problems(snapshot))
        ADD_FAILURE() << finding.text << gain_sentence(finding);
    EXPECT_GT(snapshot.processes.at(0).counts.remote, 100) << "there was nothing to judge";
}

}  // namespace
}  // namespace numatop::test
