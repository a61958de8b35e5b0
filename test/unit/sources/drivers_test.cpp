// Habits of the kernel's drivers that would give a wrong figure, and hardware that is itself wrong.

#include <gmock/gmock.h>

#include "profile/findings/findings.h"
#include "profile/snapshot/merge.h"
#include "profile/source/capabilities.h"
#include "test/support/sample_log.h"
#include "test/unit/sources/fake_run.h"

namespace numatop::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Accesses = std::vector<FakeMachine::Access>;

// As the drivers fill in PERF_SAMPLE_DATA_SRC.
constexpr uint64_t kRemoteHitm = 0x3668800042, kLocalPmem = 0x1c68200042;
constexpr uint64_t kIbsStoreBeyondL2 = 0x1e00000024, kIbsStoreInL1 = 0x0200000144;

std::unique_ptr<LiveRun> start_without_chains(FakeMachine& machine) {
    return start_on(machine, {.fixed_rate_hz = 1000, .collection = {.chains = Chains::none}});
}

std::vector<std::string_view> kinds_found_in(const Snapshot& snapshot) {
    std::vector<std::string_view> kinds;
    for (const Finding& finding : find_problems(snapshot)) kinds.push_back(name_of(finding.kind));
    return kinds;
}

std::string problem_with(FakeMachine& machine, std::string_view capability) {
    const Capabilities found =
        find_capabilities(machine.root(), os::read_topology(machine.root()).value(), &machine);
    const Status& status = std::ranges::find(found.sources, capability, &Capability::name)->status;
    return status ? "" : status.error().message;
}

TEST(Pebs, LoadsThatFindALineModifiedOnAnotherNodeShowASharedLine) {
    FakeMachine machine(skylake());
    const auto run = start_without_chains(machine);
    for (int turn = 0; turn < 200; ++turn) {
        machine.run_accesses(CpuId{0}, {{kRemoteHitm, 500, 1, true, false, 0x440, 0}});
        machine.run_accesses(CpuId{2}, {{kRemoteHitm, 500, 1, true, false, 0x448, 1}});
    }
    const Snapshot snapshot = run->close_interval().value();
    ASSERT_THAT(kinds_found_in(snapshot), ElementsAre("shared-line"));
    EXPECT_THAT(find_problems(snapshot)[0].text, HasSubstr("false sharing"));
}

TEST(Pebs, OnlyLoadsFromRemoteDramRaiseAdviceToMovePages) {
    for (const bool is_from_cache : {false, true}) {
        FakeMachine machine(skylake());
        machine.skid = std::nullopt;  // so that findings go by the loads alone
        const auto run = start_without_chains(machine);
        const uint64_t source = is_from_cache ? kRemoteHitm : skylake().from_remote_dram;
        machine.run_accesses(CpuId{0}, Accesses(400, {source, 500, 1}));
        EXPECT_EQ(
            std::ranges::count(kinds_found_in(run->close_interval().value()), "remote-memory"),
            is_from_cache ? 0 : 1);
    }
}

TEST(Pebs, PersistentMemoryInTheCpusOwnNodeIsLocal) {
    FakeMachine machine(skylake());
    const auto run = start_without_chains(machine);
    machine.run_accesses(CpuId{0}, Accesses(20, {kLocalPmem, 900, 0}));
    EXPECT_EQ(workload_in(run->close_interval().value()).counts.local, 20);
}

TEST(Ibs, AStoreWithoutAnOriginIsJudgedByItsPage) {
    FakeMachine machine(zen4());
    const auto run = start_without_chains(machine);
    Accesses stores(5, {kIbsStoreInL1, 0, 1});
    for (uint64_t page = 0; page < 16; ++page)
        stores.push_back({kIbsStoreBeyondL2, 0, page < 4 ? 0 : 1, true, false, page << 16});
    machine.run_accesses(CpuId{0}, stores);
    const Counts counts = workload_in(run->close_interval().value()).counts;
    EXPECT_THAT((std::array{counts.cached, counts.local, counts.remote}), ElementsAre(5, 4, 12));
}

TEST(Ibs, OnACpuWhoseNodeHasNoMemoryTheNearestIsLocal) {
    FakeMachine machine(zen2());
    machine.files().write("sys/devices/system/node/node0/meminfo", "Node 0 MemTotal: 0 kB\n");
    const auto run = start_without_chains(machine);
    machine.run_accesses(CpuId{0}, Accesses(100, {zen2().from_remote_dram, 400, 1}));
    EXPECT_EQ(workload_in(run->close_interval().value()).counts.local, 100);
}

TEST(Ibs, ThatCannotFollowACgroupIsFilteredByPid) {
    FakeMachine machine(zen2());
    machine.files().write("cgroup/cgroup.procs", fmt::format("{}\n", FakeMachine::kPid));
    const auto run = start_on(machine, {.cgroup = machine.files() / "cgroup"});
    const Snapshot snapshot = interval_on(machine, *run);
    EXPECT_EQ(snapshot.measurement.source, Source::ibs);
    EXPECT_EQ(workload_in(snapshot).counts.remote, 30);
}

TEST(Ibs, OfL3MissesKeepsAPeriodThatTheHardwareTakesAtAnyRate) {
    for (const double hertz : {1, 777, 100'000}) {
        FakeMachine machine(zen4());
        const auto run = start_on(machine, {.fixed_rate_hz = hertz});
        EXPECT_EQ(workload_in(interval_on(machine, *run)).counts.remote, 30) << hertz;
    }
}

TEST(Counters, ReadsFromAnotherClusterOfTheSocketAreRemote) {
    for (FakeCpu cpu : {sapphire_rapids(), granite_rapids()}) {
        cpu.remote_dram.second = 0x730000001 | 0x708000001;
        FakeMachine machine(cpu);
        machine.files().write("sys/devices/system/cpu/cpu2/topology/physical_package_id", "0");
        EXPECT_EQ(workload_in(interval_on(machine, *start_on(machine))).counts.remote_dram, 6000);
    }
}

TEST(Counters, AKernelThatWouldIgnoreTheMasksGivesNoRma) {
    FakeCpu cpu = granite_rapids();
    cpu.pmus[0].files.erase("format/offcore_rsp");
    FakeMachine machine(cpu);
    EXPECT_THAT(interval_on(machine, *start_on(machine)).measurement.counters,
                ElementsAre(Event::cycles, Event::instructions));
    EXPECT_THAT(problem_with(machine, "remote-dram"), HasSubstr("older than this CPU"));
}

TEST(Counters, AddUpInBusyAndQuietPhasesAtABoundedRate) {
    FakeMachine machine(sapphire_rapids());
    SampleLog log({.root = machine.root(),
                   .source = SourceChoice::pebs,
                   .fixed_rate_hz = 1000,
                   .collection = {.chains = Chains::none}},
                  machine);
    machine.run_process(CpuId{});
    for (const uint64_t reads : {40'000, 1000, 40'000, 500}) {
        log.catch_up();
        log.entries.clear();
        for (int batch = 0; batch < 30; ++batch) {
            machine.run_remote_reads(CpuId{}, 100, reads);
            log.catch_up();
        }
        const auto samples = log.samples_of(SampleRole::remote_dram, [](auto&) { return true; });
        // The counter runs half the time. The longest period is 4 ms of a busy phase.
        EXPECT_NEAR(SampleLog::weight_of(samples) / 2, 3000.0 * reads, 4 * 40'000) << reads;
        EXPECT_THAT(samples.size(), testing::AllOf(testing::Gt(50), testing::Lt(2 * 3 * 250)));
    }
}

TEST(Counters, OnPowerLeaveMarkedLoadsTheirCounterAndStillNameTheCode) {
    FakeMachine machine(power10());
    SampleLog log({.root = machine.root(), .collection = {.chains = Chains::none}}, machine);
    machine.run_process(CpuId{});
    EXPECT_EQ(SampleLog::weight_of(log.samples_of(SampleRole::memory, [](auto&) { return true; })),
              50 * FakeMachine::kPeriod);
    EXPECT_THAT(log.samples_of(SampleRole::cycles,
                               [](const perf::Sample& sample) {
                                   return raw(sample.ip) - FakeMachine::kCode < 0x1000;
                               }),
                testing::SizeIs(4));
}

TEST(Bandwidth, OnAmdWithoutItsModuleNamesTheRemedy) {
    FakeCpu cpu = zen2();
    cpu.pmus.pop_back();
    FakeMachine machine(cpu);
    EXPECT_THAT(problem_with(machine, "memory-bandwidth"), HasSubstr("modprobe amd_uncore"));
    EXPECT_THAT(texts_of(interval_on(machine, *start_on(machine)).measurement.notices),
                ElementsAre(HasSubstr("modprobe amd_uncore")));
}

class IsolatedCpus : public testing::Test {
protected:
    IsolatedCpus() { machine.files().write("sys/devices/system/cpu/nohz_full", "1,3\n"); }

    void allow_target(const char* cpus) {
        machine.files().write(fmt::format("proc/{0}/task/{0}/comm", FakeMachine::kPid), "mgen\n");
        machine.files().write(fmt::format("proc/{}/status", FakeMachine::kPid),
                              fmt::format("State:\tR\nCpus_allowed_list:\t{}\n", cpus));
    }
    std::vector<int> interrupted() const {
        std::vector<int> cpus{0, 1, 2, 3};
        std::erase_if(cpus, [&](int cpu) { return !machine.interrupts(CpuId{cpu}); });
        return cpus;
    }

    FakeMachine machine{sapphire_rapids()};
};

TEST_F(IsolatedCpus, AreLeftQuietAndNamed) {
    const auto run = start_on(machine);
    const Snapshot snapshot = interval_on(machine, *run);
    EXPECT_FALSE(machine.needs_ticks());
    EXPECT_THAT(interrupted(), ElementsAre(0, 2));
    EXPECT_TRUE(snapshot.measurement.has_first_touch);
    EXPECT_THAT(texts_of(snapshot.measurement.notices), ElementsAre(HasSubstr("CPUs 1,3")));
}

TEST_F(IsolatedCpus, AreSampledOnceANamedProcessMayRunThere) {
    allow_target("0");
    SampleLog log({.root = machine.root(), .pids = {ProcessId{FakeMachine::kPid}}}, machine);
    EXPECT_THAT(interrupted(), ElementsAre(0, 2));
    allow_target("3");
    machine.start_process();
    log.catch_up();
    EXPECT_THAT(interrupted(), ElementsAre(0, 2, 3));
    EXPECT_FALSE(machine.needs_ticks());
}

TEST(SelfCheck, SoundHardwareAndAFewMovedPagesPass) {
    FakeMachine machine(sapphire_rapids());
    const auto run = start_without_chains(machine);
    machine.run_accesses(CpuId{}, Accesses(100, {sapphire_rapids().from_local_dram, 200, 1}));
    const Snapshot snapshot = interval_on(machine, *run, CpuId{}, 60);
    EXPECT_THAT(texts_of(snapshot.measurement.notices), IsEmpty());
    EXPECT_EQ(workload_in(snapshot).counts.remote, 60 * 30);
    EXPECT_TRUE(snapshot.measurement.counts(Event::remote_dram));
}

TEST(SelfCheck, OriginsThatThePagesBelieLeaveNoRemoteShare) {
    FakeCpu cpu = sapphire_rapids();
    cpu.from_remote_dram = cpu.from_local_dram;
    FakeMachine machine(cpu);
    const Snapshot snapshot = interval_on(machine, *start_without_chains(machine));
    EXPECT_FALSE(workload_in(snapshot).counts.remote_share());
    EXPECT_EQ(workload_in(snapshot).counts.cached, 10);
    EXPECT_THAT(texts_of(snapshot.measurement.notices),
                ElementsAre(HasSubstr("remote share is withheld: for 75%")));
}

TEST(SelfCheck, MuchLocalWorkNeitherHidesWrongOriginsNorIsLeftToGiveTheShare) {
    FakeMachine machine(sapphire_rapids());
    const auto run = start_without_chains(machine);
    const uint64_t said_local = sapphire_rapids().from_local_dram;
    SnapshotMerger merger;
    machine.run_accesses(CpuId{}, Accesses(3000, {said_local, 200, 0}));
    merger.add(run->close_interval().value());
    machine.run_accesses(CpuId{}, Accesses(120, {said_local, 400, 1}));
    merger.add(run->close_interval().value());
    const Snapshot whole = merger.take();
    EXPECT_EQ(workload_in(whole).counts.unknown, 3120);
    EXPECT_FALSE(workload_in(whole).counts.remote_share());
    EXPECT_THAT(texts_of(whole.measurement.notices),
                Contains(HasSubstr("remote share is withheld: for 4%")));
}

TEST(SelfCheck, CountersThatTheSamplesBelieAreWithheldFromTheWholeRun) {
    FakeCpu swapped = zen4(), silent = zen4();
    std::swap(swapped.local_dram, swapped.remote_dram);
    silent.local_dram = silent.remote_dram = {1, 1};
    for (const auto& [cpu, why] : {std::pair{swapped, "is far from"}, {silent, "far fewer"}}) {
        FakeMachine machine(cpu);
        const auto run = start_without_chains(machine);
        SnapshotMerger merger;
        merger.add(interval_on(machine, *run));  // too short to tell
        merger.add(interval_on(machine, *run, CpuId{}, 60));
        const Snapshot whole = merger.take();
        EXPECT_THAT(whole.measurement.counters, ElementsAre(Event::cycles, Event::instructions));
        EXPECT_THAT(texts_of(whole.measurement.notices), Contains(HasSubstr(why)));
        EXPECT_EQ(workload_in(whole).counts.remote, 61 * 30);
    }
}

TEST(Hardware, WorkThatStaysInItsCachesIsNoSilentSource) {
    FakeMachine machine(zen4());
    machine.misses_caches = false;
    const auto run = start_without_chains(machine);
    EXPECT_EQ(interval_on(machine, *run, CpuId{}, 20).measurement.source, Source::ibs);
}

}  // namespace
}  // namespace numatop::test
