// How much of a program that others built is understood on arm64.
#ifdef __aarch64__

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "common/perf/kernel.h"
#include "profile/run/live_run.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

struct Understood {
    double user = 0, with_address = 0, with_stack = 0, whole = 0;
    std::map<std::string, uint64_t> without_address;  // by instruction

    void add(const Code& code, const Tally& tally) {
        const auto samples = static_cast<double>(tally.sums.samples);
        // While numatop is behind it drops stacks, and such samples say nothing of the unwinder.
        const StackEnd end = code[tally.key.stack].end;
        with_stack += end != StackEnd::leaf_only ? samples : 0;
        whole += end == StackEnd::whole ? samples : 0;
        if (tally.key.mode != Mode::user) return;
        user += samples;
        if (tally.key.doubt != Doubt::no_address) {
            with_address += samples;
            return;
        }
        const Frame& frame = code[code.stack_frames[code[tally.key.stack].first]];
        const std::string& function = code[code.leaf_function(tally.key.stack)].name;
        without_address[fmt::format("{} at {:x}", function, raw(frame.offset))] +=
            tally.sums.samples;
    }
};

Understood expect_whole_chains(pid_t pid) {
    constexpr double kEnoughSamples = 1000;
    constexpr Time kInterval = std::chrono::seconds(1);
    const auto run = LiveRun::open({.sampling = {.pids = {ProcessId{pid}}, .fixed_rate_hz = 300},
                                    .first_interval = kInterval,
                                    .interval = kInterval,
                                    .time_limit = std::chrono::seconds(90)},
                                   perf::real_kernel())
                         .value();
    Understood sum;
    while (std::min(sum.user, sum.with_stack) < kEnoughSamples && !run->is_ending()) {
        run->advance().value();
        const Snapshot snapshot = run->close_interval().value();
        for (const Process& process : snapshot.processes) {
            for (const Tally& tally : process.tallies) sum.add(snapshot.code, tally);
        }
    }
    fmt::print("an address for {} of {} user samples; {} of {} chains whole\n", sum.with_address,
               sum.user, sum.whole, sum.with_stack);
    EXPECT_GE(std::min(sum.user, sum.with_stack), kEnoughSamples);
    EXPECT_GT(sum.whole, 0.95 * sum.with_stack);
    return sum;
}

TEST(Arm64, RedisHasAddressesAndWholeChains) {
    SKIP_WITHOUT_PROGRAM("redis-server");
    const Scratch scratch;
    const std::string socket = scratch / "socket";
    const Background server(
        fmt::format("taskset -c 0 redis-server --port 0 --unixsocket {} --save '' --logfile {}",
                    socket, scratch / "log"));
    ASSERT_TRUE(
        eventually([&] { return run("redis-cli -s " + socket + " ping").out == "PONG\n"; }));
    const Background client(fmt::format(
        "taskset -c 1 redis-benchmark -s {} -t set,get -r 100000 -n 10000 -P 256 -c 2 -l --csv >{}",
        socket, scratch / "rates"));
    const Understood sum = expect_whole_chains(server.pid());
    EXPECT_GT(sum.with_address, 0.9 * sum.user)
        << fmt::to_string(fmt::join(sum.without_address, "\n"));
}

// The workloads sign their return addresses.
TEST(Arm64, SignedReturnAddressesAreFollowed) {
    const Background workload("numactl -N 0 -m 0 " + workload_path("split") +
                              " gather mib=8 seconds=200");
    expect_whole_chains(workload.pid());
}

TEST(Arm64, ChainsPassSignalsAndCodeWithoutRules) {
    Background target(workload_path("deep_stack") + " signal");
    ASSERT_EQ(target.read_line(), "ready");
    const Ran ran = run(
        fmt::format("{} report --format folded -F 200 -t 4 -p {}", numatop_path(), target.pid()));
    EXPECT_THAT(ran.out.substr(0, ran.out.find('\n')),
                testing::MatchesRegex("deep_stack;_start;.*;main;[^;]*hold_a_buffer[^;]*;"
                                      "call_without_rules;[^;]*spin[^;]*;[^;]*;[^;]*handle.*"));
}

}  // namespace
}  // namespace numatop::test

#endif
