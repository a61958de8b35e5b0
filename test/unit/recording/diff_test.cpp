#include "profile/diff/diff.h"

#include <gmock/gmock.h>

#include "test/support/snapshot_builder.h"

namespace numatop {
namespace {

// Of 1000 samples in `scan`, `remote` are remote; `parse` is always half remote.
Snapshot run_of_server(int pid, uint64_t remote) {
    test::SnapshotBuilder builder;
    builder.process(pid, "server");
    builder.region("[heap]");
    builder.access({.samples = remote, .memory_node = 1, .chain = {"scan"}});
    builder.access({.samples = 1000 - remote, .chain = {"scan"}});
    builder.process(pid + 1, "server");
    builder.region(fmt::format("[stack {}]", pid), 4096, RegionKind::stack);
    builder.access({.samples = 500, .memory_node = 1, .chain = {"parse"}});
    builder.access({.samples = 500, .chain = {"parse"}});
    return builder.build();
}

TEST(Diff, MatchesARestartedProcessAndRanksWhatChanged) {
    const Diff diff = diff_snapshots(run_of_server(10, 900), run_of_server(20, 100)).value();
    ASSERT_EQ(diff.processes.size(), 1U);
    const ProcessDiff& server = diff.processes[0];
    EXPECT_THAT(server.pids_after, testing::ElementsAre(ProcessId{20}, ProcessId{21}));
    EXPECT_NEAR(server.remote.change()->value, -0.4, 1e-9);
    ASSERT_EQ(server.functions.size(), 2U);
    EXPECT_EQ(server.functions[0].name, "scan");
    EXPECT_TRUE(server.functions[0].remote.exceeds_error());
    EXPECT_FALSE(server.functions[1].remote.exceeds_error());
    ASSERT_EQ(server.regions.size(), 2U);
    EXPECT_EQ(server.regions[1].name, "[stack]");
    // The textbook error of a difference of two shares of 50%, each from 1000 samples.
    EXPECT_NEAR(server.regions[1].remote.change()->error, 1.96 * std::sqrt(2 * 0.25 / 1000), 5e-4);
}

TEST(Diff, ASmallChangeIsWithinTheError) {
    const Diff diff = diff_snapshots(run_of_server(10, 500), run_of_server(10, 520)).value();
    EXPECT_GT(diff.total.remote.change()->value, 0);
    EXPECT_FALSE(diff.total.remote.exceeds_error());
}

TEST(Diff, FollowsFindingsByKindAndProcessName) {
    Snapshot before = run_of_server(10, 900), after = run_of_server(20, 100);
    before.findings = {{FindingKind::first_touch, before.processes[0].key},
                       {FindingKind::remote_memory, before.processes[0].key}};
    after.findings = {{FindingKind::remote_memory, after.processes[0].key},
                      {FindingKind::node_full}};
    const Diff diff = diff_snapshots(before, after).value();
    std::vector<FindingChange::State> states(diff.findings.size());
    std::ranges::transform(diff.findings, states.begin(), &FindingChange::state);
    using enum FindingChange::State;
    EXPECT_THAT(states, testing::ElementsAre(gone, remains, appeared));
}

TEST(Diff, ACgroupsFindingRemainsWhenAnotherOfItsProcessesLeads) {
    Snapshot before = run_of_server(10, 900);
    before.cgroups = {{"/db", "db.service"}};
    before.processes[1].comm = "helper";
    Snapshot after = before;
    before.findings = {{FindingKind::remote_memory, before.processes[0].key, 0}};
    after.findings = {{FindingKind::remote_memory, after.processes[1].key, 0}};
    const Diff diff = diff_snapshots(before, after).value();
    ASSERT_EQ(diff.findings.size(), 1U);
    EXPECT_EQ(diff.findings[0].state, FindingChange::State::remains);
}

TEST(Diff, RegionsAreNotComparedWithARunThatHasNoDataAddresses) {
    Snapshot without = run_of_server(10, 500);
    for (Process& process : without.processes) {
        for (Tally& tally : process.tallies) tally.key.region = kNoRegion;
    }
    EXPECT_TRUE(diff_snapshots(without, run_of_server(10, 500))->processes[0].regions.empty());
}

// Two threads that each run for a share of the second, on the CPUs from 0 up to `cpus`.
Snapshot run_of_stencil(uint64_t samples_each, int cpus) {
    test::SnapshotBuilder builder;
    Process& stencil = builder.process(10, "stencil");
    for (int cpu = 0; cpu < cpus; ++cpu) stencil.allowed_cpus.push_back(CpuId{cpu});
    builder.access({samples_each}).key.wait = Wait::waiting;
    builder.thread(11, "worker");
    builder.access({samples_each}).key.wait = Wait::computing;
    builder.access({.samples = 3, .chain = {"rare"}});
    return builder.build();
}

TEST(Diff, SetsThePredictionBesideWhatChangedAndTellsASqueezeFromACure) {
    Snapshot before = run_of_stencil(900, 2);
    before.findings = {{.kind = FindingKind::first_touch,
                        .process = before.processes[0].key,
                        .gain = Gain{0.2, 0.1, 0.3}}};
    const FindingChange cured = diff_snapshots(before, run_of_stencil(700, 2))->findings.at(0);
    EXPECT_EQ(cured.state, FindingChange::State::gone);
    EXPECT_EQ(cured.predicted, before.findings[0].gain);
    EXPECT_NEAR(cured.usage.before.cores.value(), 1.8, 0.01);
    EXPECT_NEAR(cured.usage.after.cpu_seconds.value(), 1.4, 0.01);
    EXPECT_NEAR(cured.usage.after.wait.value().value, 0.5, 0.01);
    EXPECT_EQ(diff_snapshots(before, run_of_stencil(490, 1))->findings.at(0).state,
              FindingChange::State::squeezed);
}

TEST(Diff, WhatCouldNotBeJudgedIsNotGone) {
    Snapshot before = run_of_stencil(900, 2);
    before.findings = {{FindingKind::first_touch, before.processes[0].key}};
    const auto state = [&](const Snapshot& after) {
        return diff_snapshots(before, after)->findings.at(0).state;
    };
    using enum FindingChange::State;
    EXPECT_EQ(state(run_of_server(20, 0)), unjudged) << "it did not run";
    EXPECT_EQ(state(run_of_stencil(10, 2)), unjudged);
    for (const int cpus : {1, 2}) {
        Snapshot lossy = run_of_stencil(490, cpus);
        lossy.measurement.has_cpu_time = false;
        lossy.quality.lost = 100;
        EXPECT_EQ(state(lossy), cpus == 1 ? unjudged : gone);
        lossy.quality.lost = 1000;
        EXPECT_EQ(state(lossy), unjudged);
    }
}

TEST(Diff, LeavesOutRowsWithTooFewSamples) {
    const Diff diff = diff_snapshots(run_of_stencil(900, 2), run_of_stencil(900, 2)).value();
    ASSERT_EQ(diff.processes.at(0).functions.size(), 1U);
    EXPECT_EQ(diff.processes[0].functions[0].name, "main");
}

TEST(Diff, RefusesDifferentBases) {
    Snapshot by_loads = run_of_server(10, 1);
    by_loads.measurement.basis = Basis::sampled_loads;
    EXPECT_THAT(diff_snapshots(run_of_server(10, 1), by_loads).error().message,
                testing::HasSubstr("cpu-time and that of the second sampled-loads"));
}

}  // namespace
}  // namespace numatop
