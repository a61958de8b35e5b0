// The whole engine and every window, on machines that we do not have.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <filesystem>

#include "profile/engine/chain_reader.h"
#include "profile/run/live_run.h"
#include "profile/snapshot/query.h"
#include "test/support/programs.h"
#include "test/support/sample_log.h"
#include "test/unit/sources/fake_run.h"
#include "ui/export/table_text.h"
#include "ui/views/windows.h"

namespace numatop::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// In the first row of a window's first scene.
std::optional<double> figure_in(const Snapshot& snapshot, ui::Window window,
                                std::string_view heading) {
    const ui::Table table =
        ui::make_table(window, ui::scenes_of(snapshot, window, std::nullopt).at(0));
    const auto column = std::ranges::find(table.columns, heading, &ui::Column::heading);
    if (column == table.columns.end())
        throw std::runtime_error("no column " + std::string(heading));
    return column->cell(0).number;
}

class EachCpu : public testing::TestWithParam<FakeCpu (*)()> {
protected:
    FakeCpu cpu = GetParam()();
    FakeMachine machine{cpu};
    std::unique_ptr<LiveRun> run = start_on(machine, {.fixed_rate_hz = 1000});
};

TEST_P(EachCpu, GivesOriginsLatencyAndCountsTogether) {
    const Snapshot snapshot = interval_on(machine, *run);
    EXPECT_THAT(texts_of(snapshot.measurement.notices), IsEmpty());
    EXPECT_EQ(snapshot.measurement.basis, cpu.is_amd ? Basis::sampled_ops : Basis::sampled_loads);
    const Process& process = workload_in(snapshot);
    const Counts& counts = process.counts;
    EXPECT_THAT((std::array{counts.samples, counts.cached, counts.local, counts.remote}),
                ElementsAre(50, 10, 10, 30));
    EXPECT_EQ(counts.remote_weight, 30 * FakeMachine::kPeriod);
    EXPECT_EQ(counts.latency_cycles, 10 * 50 + 10 * 200 + 30 * 400);
    EXPECT_EQ(by_node_pair(process).front().key, NodePair(NodeId{0}, NodeId{1}));
    EXPECT_NEAR(process.cpu.total(), 10 / 250.0, 0.06 * 10 / 250);

    // Each counter ran half the time.
    EXPECT_EQ(counts.cycles, 8000);
    EXPECT_EQ(counts.instructions, 4000);
    const bool has_dram = cpu.local_dram.first != 0;
    EXPECT_EQ(snapshot.measurement.counts(Event::remote_dram), has_dram);
    const auto expect = [&](ui::Window window, const char* heading, double value) {
        EXPECT_EQ(figure_in(snapshot, window, heading),
                  has_dram ? std::optional(value) : std::nullopt)
            << heading;
    };
    expect(ui::Window::processes, "RMA(K)", 6);
    expect(ui::Window::processes, "LMA(K)", 2);
    expect(ui::Window::processes, "RMA/LMA", 3);
    expect(ui::Window::per_instruction, "RPI(K)", 1500);
    expect(ui::Window::threads, "LPI(K)", 500);
    expect(ui::Window::nodes, "RMA(K)", 6);
    EXPECT_EQ(figure_in(snapshot, ui::Window::process, "CPI"), 2);
    // 400 cycles at the nominal 2 GHz.
    EXPECT_NEAR(figure_in(snapshot, ui::Window::regions, "LAT(ns)").value_or(0), 200, 0.01);
}

TEST_P(EachCpu, CountsEachSocketsTrafficOnce) {
    const Snapshot snapshot = interval_on(machine, *run);
    std::vector<Traffic> expected;
    // Zen 4 has a PMU for each controller, and the others one for all sockets.
    const uint64_t counters = cpu.memory_traffic.size() / (cpu.name == "Zen4" ? 2 : 1);
    for (const NodeId node : {NodeId{0}, NodeId{1}}) {
        if (counters > 0)
            expected.push_back(
                {Traffic::Kind::memory, 0, {node}, 2 * counters * 64 * FakeMachine::kTransfers});
        if (!cpu.link_traffic.empty())
            expected.push_back(
                {Traffic::Kind::link, 0, {node}, 2 * 2 * 64 * FakeMachine::kTransfers / 9});
    }
    EXPECT_THAT(snapshot.machine.traffic, testing::UnorderedElementsAreArray(expected));
}

TEST_P(EachCpu, FillsEveryWindow) {
    using ui::Window;
    const Snapshot snapshot = interval_on(machine, *run);
    const OutputFile nowhere = OutputFile::create("/dev/null").value();
    ui::TextSink out(nowhere);
    std::vector<Window> filled;
    for (const ui::WindowKind& kind : ui::window_kinds()) {
        for (const ui::Scene& scene : ui::scenes_of(snapshot, kind.window, std::nullopt)) {
            const ui::Table table = ui::make_table(kind.window, scene);
            ui::write_rows(out, table, {.detailed_rows = 3});
            if (table.row_count > 0) filled.push_back(kind.window);
        }
    }
    EXPECT_THAT(filled,
                testing::IsSupersetOf({Window::processes, Window::per_instruction, Window::process,
                                       Window::threads, Window::regions, Window::memory_nodes,
                                       Window::region, Window::chains, Window::nodes, Window::node,
                                       Window::cache, Window::bandwidth, Window::matrix,
                                       Window::levels, Window::functions, Window::tree}));
}

#ifdef __x86_64__

TEST_P(EachCpu, TheClockGivesTheWaitAndTheHardwareDividesIt) {
    machine.run_read(CpuId{});
    const Snapshot snapshot = run->close_interval().value();
    const Process& process = workload_in(snapshot);
    const Counts& counts = process.counts;
    EXPECT_THAT((std::array{counts.samples, counts.local, counts.remote, counts.kernel}),
                ElementsAre(20, 10, 10, 0));
    EXPECT_NEAR(counts.timed_seconds, process.cpu.total(), 1e-9);
    EXPECT_NEAR(counts.wait_share().value().value, 0.85, 0.15);
    EXPECT_NEAR(counts.remote_wait_seconds / counts.wait_seconds, 400.0 / (400 + 200), 1e-9);
    EXPECT_NEAR(figure_in(snapshot, ui::Window::processes, "REM.WAIT").value_or(0),
                counts.remote_wait_seconds, 1e-9);
    const Region& region = process[by_region(process).front().key];
    EXPECT_EQ(region.kind, RegionKind::kernel_buffer);
    EXPECT_EQ(region.range, AddressRange());
}

TEST(KernelCopies, ArePlacedThroughTheDirectMapUnlessTheKernelIsLockedDown) {
    for (const bool is_locked_down : {false, true}) {
        FakeMachine machine(zen4());
        machine.is_locked_down = is_locked_down;
        const auto run = start_on(machine, {.source = SourceChoice::timer});
        machine.run_read(CpuId{});
        const Snapshot snapshot = run->close_interval().value();
        const Counts& counts = workload_in(snapshot).counts;
        EXPECT_EQ(is_locked_down ? counts.kernel : counts.remote, 100);
        EXPECT_EQ(std::ranges::count(snapshot.measurement.notices, NoticeKind::no_kernel_copies,
                                     &Notice::kind),
                  is_locked_down ? 1 : 0);
    }
}

TEST(Calibration, FindsWhichInstructionInterruptsBlame) {
    for (const std::optional<Skid> skid :
         {std::optional(Skid::next_instruction), {Skid::none}, {}}) {
        FakeMachine machine(zen4());
        machine.skid = skid;
        const SampleLog log({.root = machine.root()}, machine);
        EXPECT_EQ(log.source->skid(), skid);
        EXPECT_EQ(log.source->measurement().has_wait, skid.has_value());
    }
}

#endif

INSTANTIATE_TEST_SUITE_P(Hardware, EachCpu,
                         testing::Values(skylake, sapphire_rapids, granite_rapids, alder_lake,
                                         future_intel, zen2, zen4, power10),
                         [](const auto& info) { return info.param().name; });

// The kernel counts a huge page once.
TEST(NodeWindow, CallsWhatNumastatCountsAllocations) {
    FakeMachine machine(skylake());
    const std::string numastat = "sys/devices/system/node/node0/numastat";
    machine.files().write(numastat, "numa_foreign 5\n");
    const auto run = start_on(machine);
    machine.files().write(numastat, "numa_foreign 12\n");
    EXPECT_EQ(figure_in(interval_on(machine, *run), ui::Window::node,
                        "Allocations placed on another node"),
              7);
}

TEST(Hardware, SamplesBothKindsOfCore) {
    FakeMachine machine(alder_lake());
    const auto run = start_on(machine);
    const Snapshot snapshot = interval_on(machine, *run, CpuId{1});
    EXPECT_EQ(workload_in(snapshot).counts.remote, 30);
    EXPECT_EQ(workload_in(snapshot).counts.cycles, 8000);
}

TEST(Hardware, SilentEventsGiveWayToTheTimer) {
    FakeMachine machine(sapphire_rapids());
    machine.pmu_interrupts = false;
    const auto run = start_on(machine, {.fixed_rate_hz = 1000});
    EXPECT_EQ(interval_on(machine, *run).measurement.source, Source::pebs);
    interval_on(machine, *run, CpuId{}, 20);
    const Snapshot snapshot = interval_on(machine, *run);
    EXPECT_EQ(snapshot.measurement.source, Source::timer);
    EXPECT_THAT(snapshot.measurement.counters, IsEmpty());
    EXPECT_THAT(texts_of(snapshot.measurement.notices),
                Contains(HasSubstr("timer stands in for PEBS")));
    EXPECT_EQ(workload_in(snapshot).counts.samples, 10);
}

TEST(Hardware, SamplesWithoutAddressesGiveWayToTheTimer) {
    for (const auto& [cpu, cause] :
         {std::pair{sapphire_rapids(), "in virtual machines"}, {zen2(), "before Linux 6.1"}}) {
        FakeMachine machine(cpu);
        machine.describes_accesses = false;
        const auto run =
            start_on(machine, {.fixed_rate_hz = 1000, .collection = {.chains = Chains::none}});
        const Measurement measurement = interval_on(machine, *run, CpuId{}, 20).measurement;
        EXPECT_EQ(measurement.source, Source::timer);
        EXPECT_THAT(texts_of(measurement.notices),
                    ElementsAre(AllOf(HasSubstr("no data addresses"), HasSubstr(cause))));
    }
}

TEST(Hardware, AThreadsTimeOnOtherCpusIsNotTakenForMultiplexing) {
    FakeMachine machine(sapphire_rapids());
    machine.paranoid = 1;
    machine.files().write(fmt::format("proc/{0}/task/{0}/comm", FakeMachine::kPid), "mgen\n");
    SampleLog log(
        {.root = machine.root(), .pids = {ProcessId{FakeMachine::kPid}}, .fixed_rate_hz = 1000},
        machine);
    const auto weight_of = [&](SampleRole role) {
        return SampleLog::weight_of(log.samples_of(role, [](const perf::Sample&) { return true; }));
    };
    machine.run_process(CpuId{});
    EXPECT_EQ(weight_of(SampleRole::memory), 50 * FakeMachine::kPeriod);
    EXPECT_EQ(weight_of(SampleRole::remote_dram), 2 * 3 * FakeMachine::kPeriod);
}

TEST(Hardware, AStackIsUnwoundFromRegistersOfOneMoment) {
#ifndef __x86_64__
    GTEST_SKIP() << "needs x86-64, whose registers these CPUs have";
#endif
    struct Sink final : RecordSink {
        void on_record(const perf::Record& /*record*/) override {}
        void on_sample(const perf::Sample& sample, const SampleMeaning& meaning) override {
            if (meaning.role != SampleRole::memory) return;
            const auto user = user_state_of(sample, sym::Architecture::x86_64).value();
            consistent += raw(user.stack_pointer) == FakeMachine::stack_pointer_at(raw(user.pc)) &&
                          sample.callchain.empty();
        }
        int consistent = 0;
    } sink;
    for (const FakeCpu& cpu : {skylake(), zen4()}) {
        FakeMachine machine(cpu);
        const SampleLog log({.root = machine.root()}, machine);
        machine.run_process(CpuId{});
        log.source->flush();
        ASSERT_TRUE(log.source->deliver(sink));
        EXPECT_EQ(std::exchange(sink.consistent, 0), 50) << cpu.name;
    }
}

TEST(Hardware, ASourceAskedForByNameIsNeverReplaced) {
    FakeMachine machine(zen4());
    const auto refused = LiveRun::open(
        {.sampling = {.root = machine.root(), .source = SourceChoice::pebs}}, machine);
    EXPECT_EQ(refused.error().message, "cannot sample with --source pebs: it needs an Intel CPU");

    machine.pmu_interrupts = false;
    const auto run = start_on(machine, {.source = SourceChoice::ibs});
    const Measurement measurement = interval_on(machine, *run, CpuId{}, 20).measurement;
    EXPECT_EQ(measurement.source, Source::ibs);
    EXPECT_THAT(texts_of(measurement.notices), Contains(HasSubstr("Try --source timer")));
}

TEST(Hardware, EachPermissionLevelGetsTheBestItAllows) {
    const struct {
        FakeCpu cpu;
        int paranoid;
        Source source;
        const char* notice;
    } cases[] = {
        {skylake(), 1, Source::pebs, "Only your own processes are sampled ("},
        {sapphire_rapids(), 2, Source::pebs, "in user mode"},
        {zen2(), 1, Source::timer, "cannot follow a thread"},
        {zen2(), 2, Source::timer, "cannot leave out the kernel"},
        {zen4(), 2, Source::ibs, "in user mode"},
        {zen4(), 3, Source::none, "Permission denied"},
    };
    for (const auto& [cpu, paranoid, source, notice] : cases) {
        SCOPED_TRACE(fmt::format("{} at {}", cpu.name, paranoid));
        FakeMachine machine(cpu);
        machine.paranoid = paranoid;
        const Measurement measurement = start_on(machine)->close_interval()->measurement;
        EXPECT_EQ(measurement.source, source);
        EXPECT_THAT(texts_of(measurement.notices), Contains(HasSubstr(notice)));
    }
}

TEST(Hardware, AResctrlGroupLastsOnlyWhileItsWindowIsOpen) {
    FakeMachine machine(skylake());
    const Scratch& files = machine.files();
    files.write("sys/fs/resctrl/info/L3_MON/num_rmids", "8\n");
    files.write("sys/fs/resctrl/tasks", fmt::format("{}\n", FakeMachine::kPid));
    files.write(fmt::format("proc/{0}/task/{0}/comm", FakeMachine::kPid), "mgen\n");
    std::filesystem::create_directory(files / "sys/fs/resctrl/mon_groups");
    const auto run = start_on(machine);
    const ProcessKey process = workload_in(interval_on(machine, *run)).key;
    ASSERT_TRUE(run->look_at({.process = process, .cache_use = true}, nullptr));

    const std::string group = fmt::format("sys/fs/resctrl/mon_groups/numatop-{}", ::getpid());
    files.write(group + "/mon_data/mon_L3_00/llc_occupancy", "3145728\n");
    EXPECT_EQ(figure_in(interval_on(machine, *run), ui::Window::cache, "LLC.OCCUPANCY(MB)"), 3);
    for (const char* name : {"/tasks", "/mon_data"})
        std::filesystem::remove_all(files / (group + name));
    ASSERT_TRUE(run->look_at({.process = process}, nullptr));
    EXPECT_FALSE(machine.root().exists(group));
}

TEST(Limits, SeccompIsNamedWithItsRemedy) {
    FakeMachine machine(skylake());
    machine.denial = EPERM;
    machine.files().write("proc/self/status", "Seccomp:\t2\n");
    EXPECT_THAT(
        texts_of(start_on(machine)->close_interval()->measurement.notices),
        ElementsAre(AllOf(HasSubstr("Operation not permitted"), HasSubstr("--cap-add PERFMON"))));
}

TEST(Limits, RingsShrinkToTheLockedMemoryLimitOrItIsNamed) {
    FakeMachine machine(skylake());
    machine.lockable_bytes = 4 * (516 << 10);
    EXPECT_EQ(workload_in(interval_on(machine, *start_on(machine))).counts.samples, 50);
    machine.lockable_bytes = 64 << 10;
    EXPECT_THAT(texts_of(start_on(machine)->close_interval()->measurement.notices),
                ElementsAre(HasSubstr("ulimit -l")));
    EXPECT_EQ(machine.open_events(), 0);
}

TEST(Limits, FiveHundredCpusLockNoMoreThanPerf) {
    rlimit files{};
    if (::getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_max < 8192)
        GTEST_SKIP() << "needs 8192 open files";
    FakeMachine machine(granite_rapids(), 512);
    const auto run = start_on(machine, {.collection = {.chains = Chains::none}});
    const Snapshot snapshot = interval_on(machine, *run, CpuId{255});
    EXPECT_EQ(workload_in(snapshot).counts.remote, 30);
    EXPECT_LE(machine.locked_bytes(), 512 * (256 << 10));
}

TEST(Hotplug, ACpuThatWasOfflineUnseenIsSampledAgain) {
    FakeMachine machine(skylake());
    const auto run = start_on(machine);
    machine.bounce_cpu(CpuId{1});
    EXPECT_EQ(interval_on(machine, *run, CpuId{1}).quality.samples, 0);
    EXPECT_TRUE(
        eventually([&] { return interval_on(machine, *run, CpuId{1}).quality.samples > 0; }));
}

}  // namespace
}  // namespace numatop::test
