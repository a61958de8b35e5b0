#include "profile/snapshot/merge.h"

#include <gmock/gmock.h>

#include "profile/recording/codec.h"
#include "profile/snapshot/query.h"
#include "test/support/snapshot_builder.h"

namespace numatop {
namespace {

std::map<std::string, uint64_t> samples_by_function(const Snapshot& run, const Process& process) {
    std::map<std::string, uint64_t> samples;
    for (const auto& [id, counts] : by_function(run.code, process)) {
        samples[run.code[id].name] += counts.samples;
    }
    return samples;
}

TEST(Merge, OneIntervalComesBackWithoutACopy) {
    test::SnapshotBuilder builder;
    builder.process(10, "app");
    builder.access({});
    Snapshot interval = builder.build();
    const Tally* tallies = interval.processes[0].tallies.data();
    SnapshotMerger merger;
    merger.add(std::move(interval));
    EXPECT_EQ(merger.take().processes[0].tallies.data(), tallies);
}

TEST(Merge, FlowsAddUpAndStatesKeepTheirLatestKnownValue) {
    SnapshotMerger merger;
    for (const uint64_t second : {1, 2, 3}) {
        test::SnapshotBuilder builder;
        // The same code has other ids in every interval.
        builder.stack({fmt::format("unused{}", second)});
        if (second == 2) builder.stack({"main"});
        Process& process = builder.process(10, "app");
        if (second < 3) process.residency = Residency{{{NodeId{1}, second}}};
        Region& region = builder.region("[heap]");
        region.strip = {{.slice = 3, .node = NodeId{1}, .probed_pages = 7, .samples = second}};
        region.first_touches = {{.stack = builder.stack({"init"}), .pages = 100 * second}};
        builder.access({.samples = second, .memory_node = 1, .chain = {"scan", "main"}});
        for (Frame& frame : builder.snapshot().code.frames) frame.offset = {};
        builder.snapshot().machine.counters.hint_faults = 5;
        builder.snapshot().machine.traffic = {{.nodes = {NodeId{0}}, .bytes = 64}};
        builder.snapshot().measurement.notices = {
            notice(NoticeKind::names_missing, "always"),
            notice(NoticeKind::unreadable_records, "f", second)};
        if (second == 1)
            builder.snapshot().measurement.notices.push_back(
                notice(NoticeKind::names_missing, "once"));
        merger.add(builder.build());
    }
    const Snapshot sum = merger.take();
    EXPECT_EQ(sum.duration, std::chrono::seconds(3));
    EXPECT_EQ(sum.quality.samples, 6U);
    EXPECT_EQ(sum.machine.counters.hint_faults, 15U);
    EXPECT_EQ(sum.machine.traffic.at(0).bytes, 192U);
    EXPECT_THAT(texts_of(sum.measurement.notices),
                testing::ElementsAre("always", "f has 3 records that could not be read.", "once"));
    EXPECT_EQ(sum.code.functions.size(), 3U);
    const Process& process = sum.processes.at(0);
    EXPECT_EQ(process.tallies.size(), 1U);
    EXPECT_EQ(process.counts.remote, 6U);
    EXPECT_NEAR(process.threads.at(0).cpu.total(), 0.006, 1e-12);
    EXPECT_EQ(process.residency.value().nodes[0].bytes, 2U);
    const Region& region = process.regions.at(0);
    EXPECT_EQ(region.strip, (std::vector<SliceUse>{{3, NodeId{1}, 7, 6}}));
    EXPECT_EQ(region.first_touches.at(0).pages, 300U);
    EXPECT_EQ(sum.code[sum.code.leaf_function(region.first_touches[0].stack)].name, "init");
}

TEST(Merge, WeightsOfDifferentBasesAreNotAdded) {
    test::SnapshotBuilder builder;
    builder.process(10, "app");
    builder.access({.samples = 4, .memory_node = 1});
    Snapshot by_loads = builder.build();
    by_loads.measurement.basis = Basis::sampled_loads;
    SnapshotMerger merger;
    merger.add(by_loads);
    merger.add(builder.build());
    const Snapshot sum = merger.take();
    EXPECT_EQ(sum.processes[0].counts.remote, 8U);
    EXPECT_NEAR(sum.processes[0].counts.remote_weight, 0.004, 1e-12);
    EXPECT_THAT(texts_of(sum.measurement.notices),
                testing::Contains(testing::HasSubstr("not weighed")));
}

// A steady server with ever-new callers, threads and regions, and a job that lives one interval.
Snapshot churning_interval(int second) {
    test::SnapshotBuilder builder;
    const std::string novel = fmt::format("novel{}", second);
    builder.process(10, "server");
    builder.region("[heap]");
    builder.access({.samples = 50, .memory_node = 1, .chain = {"hot", "main"}});
    builder.thread(100'000 + second, "worker");
    Region& region = builder.region("[anon]");
    region.serial = 1000 + second;
    region.first_touches = {{.stack = builder.stack({novel, "main"}), .pages = 1}};
    builder.access({.chain = {"warm", novel, "main"}});
    builder.process(1000 + second, "job").cgroup = 0;
    builder.snapshot().cgroups = {{.path = "/" + novel}};
    builder.access({.samples = 2, .memory_node = second % 2, .chain = {novel}});
    return builder.build();
}

TEST(Merge, ChurnIsFoldedIntoOtherRowsAndTotalsStayRight) {
    constexpr int kSeconds = 3000;
    SnapshotMerger merger({.processes = 40,
                           .threads = 80,
                           .regions = 80,
                           .tallies = 200,
                           .touches = 80,
                           .frames = 200,
                           .stack_frames = 800});
    for (int second = 0; second < kSeconds; ++second) merger.add(churning_interval(second));
    const Snapshot sum = merger.take();
    ASSERT_TRUE(recording::check_references(sum));

    Counts total;
    double cpu_seconds = 0;
    size_t tallies = 0;
    for (const Process& process : sum.processes) {
        total += process.counts;
        cpu_seconds += process.cpu.total();
        tallies += process.tallies.size();
    }
    EXPECT_EQ(total.samples, 53U * kSeconds);
    EXPECT_EQ(total.remote, 51U * kSeconds);
    EXPECT_NEAR(cpu_seconds, 0.053 * kSeconds, 1e-6);
    EXPECT_LE(tallies, 200U);
    EXPECT_LE(sum.processes.size(), 40U);
    EXPECT_LE(sum.cgroups.size(), 40U);
    EXPECT_LE(sum.code.functions.size(), 200U);
    EXPECT_NE(sum.find({kOtherProcesses}), nullptr);

    const Process& server = *ranked_processes(sum).front();
    EXPECT_EQ(server.counts.samples, 51U * kSeconds);
    EXPECT_LE(server.threads.size(), 80U);
    EXPECT_EQ(samples_by_function(sum, server)["hot"], 50U * kSeconds);
    EXPECT_EQ(samples_by_function(sum, server)["warm"], kSeconds) << "callers are given up first";
}

TEST(Merge, APoolsThreadsAreFoldedBeforeItsFunctionsAndEachGoesWhole) {
    constexpr int kThreads = 100, kFunctions = 10;
    RowCounts limits = kMergeLimits;
    limits.tallies = 1000;
    SnapshotMerger merger(limits);
    for (int second = 0; second < 2; ++second) {
        test::SnapshotBuilder builder;
        builder.process(10, "pool");
        builder.region("[heap]");
        for (int thread = 1; thread <= kThreads; ++thread) {
            builder.thread(10 + thread, "worker");
            for (int function = 0; function < kFunctions; ++function) {
                builder.access({.samples = 3, .chain = {fmt::format("f{}", function)}});
                builder.access({.memory_node = 1, .chain = {fmt::format("f{}", function)}});
            }
        }
        merger.add(builder.build());
    }
    const Snapshot sum = merger.take();
    const Process& pool = sum.processes[0];
    EXPECT_LE(pool.tallies.size(), 1000U);
    EXPECT_EQ(samples_by_function(sum, pool)["f7"], 2U * 4 * kThreads);
    for (const auto& [thread, counts] : by_thread(pool))
        EXPECT_EQ(counts.samples, 4 * counts.remote);
}

}  // namespace
}  // namespace numatop
