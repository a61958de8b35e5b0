// The live source on this machine's own kernel.

#include <gmock/gmock.h>

#include <filesystem>

#include "common/base/cpu_time.h"
#include "profile/engine/chain_reader.h"
#include "profile/source/live/event_set.h"
#include "test/support/programs.h"
#include "test/support/sample_log.h"
#include "test/unit/sources/fake_machine.h"

namespace numatop::test {
namespace {

#define SKIP_UNLESS_SAMPLING(log) \
    if (!(log).is_sampling()) GTEST_SKIP() << (log).source->measurement().notices.at(0).text()

// As for a plain user, whoever runs the tests.
class ThreadsOnlyKernel final : public perf::Kernel {
    Result<std::unique_ptr<perf::OpenEvent>> open(const perf_event_attr& attr, perf::Target target,
                                                  const perf::OpenEvent* leader) override {
        if (raw(target.thread) < 0) return make_failure(EACCES, "perf_event_open", {});
        return perf::real_kernel().open(attr, target, leader);
    }
};

SamplingOptions sampling_of(pid_t pid) {
    // With no PMU in sight, so that it is the timer wherever sampling is permitted at all.
    static const Scratch files;
    static const os::Root root = [] {
        std::filesystem::create_directories(files / "sys");
        std::filesystem::create_directory_symlink("/sys/devices", files / "sys/devices");
        std::filesystem::create_directory_symlink("/proc", files / "proc");
        return os::Root(files.path());
    }();
    return {.root = root, .pids = {ProcessId{pid}}, .fixed_rate_hz = 2000};
}

// Works until `condition` holds, for at most 30 s.
bool spin_until(const std::function<bool()>& condition) {
    return eventually([&] {
        for (const Time start = own_cpu_time();
             own_cpu_time() - start < std::chrono::milliseconds(20);) {
            for (volatile int i = 0; i < 10'000;) i = i + 1;
        }
        return condition();
    });
}

auto from_thread(pid_t tid) {
    return [tid](const perf::Sample& sample) { return raw(sample.tid) == tid; };
}

TEST(LiveSource, TimerSamplesComeInOrderWithTheWeightOfTheirPeriod) {
    SampleLog log(sampling_of(::getpid()));
    SKIP_UNLESS_SAMPLING(log);
    const bool can_vary = log.source->sees_every_process();
    ASSERT_TRUE(spin_until([&] {
        std::map<CpuId, std::set<double>> periods;
        const auto samples = log.samples_of(SampleRole::timer, from_thread(::gettid()));
        for (const auto& entry : samples) periods[*entry.sample.cpu].insert(entry.meaning.weight);
        return samples.size() > 100 &&
               (!can_vary || std::ranges::any_of(
                                 periods, [](const auto& cpu) { return cpu.second.size() > 1; }));
    }));
    EXPECT_TRUE(std::ranges::is_sorted(log.entries, {},
                                       [](const auto& entry) { return entry.sample.time; }));
    for (const auto& [sample, meaning] : log.entries) {
        ASSERT_GT(raw(sample.pid), 0);
        if (meaning.role == SampleRole::timer) {
            ASSERT_NEAR(meaning.weight, 1 / 2000.0, 0.051 / 2000);
        }
    }
}

TEST(LiveSource, StacksComeAndGoOnRequest) {
    SamplingOptions options = sampling_of(::getpid());
    options.collection.chains = Chains::none;
    SampleLog log(options);
    SKIP_UNLESS_SAMPLING(log);
    for (const bool chains : {false, true, false}) {
        log.source->collect_chains(chains);
        log.catch_up();
        log.entries.clear();
        ASSERT_TRUE(spin_until([&] {
            return log.samples_of(SampleRole::timer, from_thread(::gettid())).size() > 20;
        }));
        EXPECT_EQ(std::ranges::any_of(
                      log.entries, [](const auto& entry) { return !entry.sample.stack.empty(); }),
                  chains);
    }
}

TEST(LiveSource, AStackIsCopiedOnlyUpToItsThreadsLimit) {
    SampleLog log(sampling_of(::getpid()));
    SKIP_UNLESS_SAMPLING(log);
    const ThreadId self{::gettid()};
    const VirtualAddress here{reinterpret_cast<uint64_t>(__builtin_frame_address(0))};
    const auto ends_of_stacks = [&](StackLimits limits) {
        log.source->limit_stacks(std::move(limits));
        log.catch_up();
        log.entries.clear();
        std::vector<VirtualAddress> ends;
        spin_until([&] {
            ends.clear();
            for (const auto& entry : log.samples_of(SampleRole::timer, from_thread(raw(self)))) {
                const auto state = user_state_of(entry.sample, live::native_architecture());
                if (state && !state->stack.empty())
                    ends.push_back(state->stack_pointer + state->stack.size());
            }
            return ends.size() > 10;
        });
        return ends;
    };
    using testing::AllOf, testing::Each, testing::Gt, testing::SizeIs;
    EXPECT_THAT(ends_of_stacks({{self, here}}), AllOf(SizeIs(Gt(10)), Each(here)));
    EXPECT_THAT(ends_of_stacks({}), AllOf(SizeIs(Gt(10)), Each(Gt(here))));
}

TEST(LiveSource, AFaultStormIsThinnedAndItsWeightsAddUp) {
    constexpr size_t kPages = 60'000;
    ThreadsOnlyKernel kernel;  // so that no other process's faults share a period with ours
    SamplingOptions options = sampling_of(::getpid());
    options.collection.chains = Chains::none;
    SampleLog log(options, kernel);
    SKIP_UNLESS_SAMPLING(log);
    if (!log.source->measurement().has_first_touch) GTEST_SKIP() << "needs Linux 5.11";
    FreshPages pages(kPages);
    pages.touch();
    const auto faults = log.samples_of(SampleRole::page_fault, [&](const perf::Sample& sample) {
        return pages.faulted_in(sample) && sample.data_page_size == 0;
    });
    EXPECT_LT(faults.size(), kPages / 2);
    EXPECT_NEAR(SampleLog::weight_of(faults), kPages, kPages / 4.0);
}

TEST(LiveSource, WithoutPrivilegesLaterThreadsInheritTheEvents) {
    ThreadsOnlyKernel kernel;
    SampleLog log(sampling_of(::getpid()), kernel);
    SKIP_UNLESS_SAMPLING(log);
    EXPECT_THAT(texts_of(log.source->measurement().notices),
                testing::Contains(testing::HasSubstr("Only your own processes")));
    std::thread([&] {
        EXPECT_TRUE(spin_until(
            [&] { return !log.samples_of(SampleRole::timer, from_thread(::gettid())).empty(); }));
    }).join();
}

TEST(LiveSource, WithoutPrivilegesAnUnrelatedProcessIsFoundLater) {
    ThreadsOnlyKernel kernel;
    Background busy("sh -c 'while :; do :; done'");
    const Scratch cgroup;
    cgroup.write("cgroup.procs", "");
    SamplingOptions options = sampling_of(0);
    options.pids = {};
    options.cgroup = cgroup.path();
    SampleLog log(options, kernel);
    SKIP_UNLESS_SAMPLING(log);
    cgroup.write("cgroup.procs", fmt::format("{}\n", busy.pid()));
    EXPECT_TRUE(eventually(
        [&] { return !log.samples_of(SampleRole::timer, from_thread(busy.pid())).empty(); }));
}

TEST(RingReader, ASlowConsumerLosesStacksThenSamplesAndAllAreCounted) {
    FakeMachine machine(skylake());
    const Wakeup ready;
    live::RingReader reader(1 << 20, ready);
    const auto events =
        live::EventSet::open(machine, reader,
                             {.specs = {live::with_stacks(live::timer_spec(SampleRole::timer, {}))},
                              .ring_bytes = 1 << 20,
                              .rate = 1000,
                              .highest_frequency = 1000},
                             {CpuId{}})
            .value();
    for (int round = 0; round < 300; ++round) machine.run_process(CpuId{});

    uint64_t whole = 0, without_stack = 0, lost = 0;
    for (int round = 0; round < 2; ++round) {
        reader.flush();
        std::vector<live::RecordBatch> batches = reader.take().batches;
        for (live::RecordBatch& batch : batches) {
            batch.for_each_in_time_order([&](const live::QueuedRecord& queued) {
                if (const auto* loss = std::get_if<perf::Lost>(&queued.record)) {
                    lost += loss->count;
                } else {
                    ++(std::get<perf::Sample>(queued.record).stack.size() <= 16 ? without_stack
                                                                                : whole);
                }
            });
        }
        reader.give_back(std::move(batches));
    }
    EXPECT_THAT((std::array{whole, without_stack, lost}), testing::Each(testing::Gt(0)));
    EXPECT_EQ(whole + without_stack + lost, 3000);
}

}  // namespace
}  // namespace numatop::test
