#include <gmock/gmock.h>

#include "profile/snapshot/merge.h"
#include "test/support/scratch.h"
#include "test/support/snapshot_builder.h"
#include "test/system/files/json_of.h"
#include "test/workloads/perf_stream.h"

namespace numatop::test {
namespace {

using namespace perf_stream;

// The counts are those that the release which made it gave.
TEST(OldRecording, OpensWithTheSameCounts) {
    const auto report = json_of("report -i test/system/engine/demo-version1.numatop");
    std::map<std::string, int> sums;
    for (const auto& process : report["processes"]) {
        for (const char* part : {"samples", "local", "remote", "cached", "kernel", "unknown"}) {
            sums[part] += process[part].get<int>();
        }
    }
    EXPECT_EQ(sums, (std::map<std::string, int>{{"samples", 3024},
                                                {"local", 916},
                                                {"remote", 1336},
                                                {"cached", 6},
                                                {"kernel", 766},
                                                {"unknown", 0}}));
    EXPECT_EQ(report["processes"].size(), 3);
    EXPECT_THAT(report["notices"].dump(), testing::HasSubstr("The timer stands in for IBS"));
}

constexpr uint64_t kPeriodFields =
    PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;

TEST(Periods, WeighLoads) {
    constexpr uint64_t kLocal = 2 | (2 | PERF_MEM_LVL_LOC_RAM) << 5;
    constexpr uint64_t kRemote = 2 | (2 | PERF_MEM_LVL_REM_RAM1) << 5;
    perf_event_attr attr =
        attr_of(PERF_TYPE_RAW, 0x1cd, kPeriodFields | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC);
    attr.precise_ip = 2;
    std::string bytes = header() + event(attr) + numa_topology({"0", "1"});
    for (uint64_t time = 1; time <= 100; ++time) {
        const bool is_remote = time % 2 == 0;
        bytes += record(PERF_RECORD_SAMPLE,
                        words({0x10, halves(7, 7), time, 0, is_remote ? 1000U : 3000U, 100,
                               is_remote ? kRemote : kLocal}),
                        PERF_RECORD_MISC_USER);
    }
    const Scratch scratch;
    EXPECT_EQ(json_of("report -i " + scratch.write("f", bytes))["processes"][0]["remote_share"],
              0.25);
}

TEST(Periods, CountCyclesWhereTheyAreTheOnlyEvent) {
    std::string bytes =
        header() + event(attr_of(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, kPeriodFields));
    for (uint64_t time = 1; time <= 4; ++time) {
        bytes += record(
            PERF_RECORD_SAMPLE,
            words({time == 1 ? 0x10U : 0x20U, halves(7, 7), time, 0, time == 1 ? 9000U : 1000U}),
            PERF_RECORD_MISC_USER);
    }
    const Scratch scratch;
    const std::string input = "report -i " + scratch.write("f", bytes);
    const auto process = json_of(input)["processes"][0];
    EXPECT_EQ(process["samples"], 4);
    EXPECT_EQ(process["cycles"], 12000);
    EXPECT_THAT(run_numatop(input + " --view functions --by cycles --top 1").out,
                testing::AllOf(testing::HasSubstr("75.0"), testing::HasSubstr("+0x10")));
}

TEST(SharedLines, KeepBothOfTheirVariablesInAMerge) {
    SnapshotMerger merger;
    for (int interval = 0; interval < 2; ++interval) {
        SnapshotBuilder builder;
        Process& process = builder.process(10, "app");
        for (const uint32_t index : {0, 1}) {
            builder.region(fmt::format("variable{}", index), 8, RegionKind::variable);
            process.shared_lines.push_back({VirtualAddress{64},
                                            RegionIndex{index},
                                            {{.stack = builder.stack({"main"}), .samples = 5}}});
        }
        merger.add(builder.build());
    }
    const Process process = merger.take().processes.at(0);
    ASSERT_EQ(process.shared_lines.size(), 2);
    for (const SharedLine& line : process.shared_lines) EXPECT_EQ(line.writers.at(0).samples, 10);
}

}  // namespace
}  // namespace numatop::test
