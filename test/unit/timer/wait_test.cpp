#include "profile/timer/wait.h"

#include <gtest/gtest.h>

#include "profile/snapshot/query.h"

namespace numatop {
namespace {

using Served = MemoryUse::Served;

TEST(Wait, CachedDataIsNoWaitButAContendedLineIs) {
    EXPECT_EQ(judge_wait(Wait::waiting, true, Served::memory), Wait::waiting);
    EXPECT_EQ(judge_wait(Wait::waiting, true, Served::cache), Wait::computing);
    EXPECT_EQ(judge_wait(Wait::waiting, true, Served::probably_cache), Wait::doubtful);
    EXPECT_EQ(judge_wait(Wait::computing, true, Served::bouncing), Wait::waiting);
    EXPECT_EQ(judge_wait(Wait::computing, false, Served::contended), Wait::computing);
}

TEST(Wait, ACopyGoesToItsUncachedSideOrElseToEachByHalves) {
    const MemoryUse cached{.served = Served::cache};
    int firsts = 0;
    for (uint64_t page = 0; page < 1000; ++page) {
        const MemoryUse uncached{.position = page * 4096};
        EXPECT_TRUE(first_side_is_slower(uncached, cached));
        EXPECT_FALSE(first_side_is_slower(cached, uncached));
        firsts += first_side_is_slower(uncached, {}) ? 1 : 0;
    }
    EXPECT_NEAR(firsts, 500, 50);
}

Tally clocked(uint32_t stack, Wait wait, Outcome outcome, uint64_t samples) {
    const auto count = static_cast<double>(samples);
    return {{.stack = StackId{stack}, .event = Event::clock, .outcome = outcome, .wait = wait},
            {samples, 0.001 * count, 1e-6 * count}};
}

Tally loads(uint32_t stack, Outcome outcome, uint64_t samples, uint64_t cycles_each) {
    const auto count = static_cast<double>(samples);
    return {{.stack = StackId{stack}, .outcome = outcome},
            {samples, count, count, samples * cycles_each}};
}

TEST(Wait, HardwareDividesEachFunctionsWaitByLatency) {
    Code code;
    for (uint32_t i = 0; i < 3; ++i) {
        code.frames.push_back({FunctionId{i}});
        code.stack_frames.push_back(FrameId{i});
        code.stacks.push_back({i, 1});
    }
    constexpr Outcome kRemote = Outcome::remote_other_socket;
    Process process{
        .tallies = {
            clocked(0, Wait::waiting, Outcome::local, 400), loads(0, Outcome::local, 20, 100),
            loads(0, kRemote, 30, 200), loads(0, Outcome::cached, 500, 40),
            // Remote loads that nothing waits for, and a wait for stores, which were not sampled.
            clocked(1, Wait::computing, kRemote, 500), loads(1, kRemote, 900, 200),
            clocked(2, Wait::waiting, kRemote, 100)}};
    divide_wait_by_latency(code, process);
    EXPECT_NEAR(process.counts.wait_share().value().value, 0.5, 1e-9);
    EXPECT_NEAR(process.counts.remote_wait_seconds, 0.4 * 0.75 + 0.1, 1e-9);
    EXPECT_EQ(process.counts.samples, 1450);
    const auto functions = by_function(code, process);
    EXPECT_EQ(functions.back().key, FunctionId{1});
    EXPECT_EQ(functions.back().counts.wait_seconds, 0);
}

TEST(Wait, AStraySampleOutranksNothing) {
    const auto counts_of = [](Wait wait, Outcome outcome, uint64_t samples) {
        Tally tally = clocked(0, wait, outcome, samples);
        tally.key.event = Event::access;
        Counts counts;
        counts.add(tally);
        return counts;
    };
    constexpr Outcome kRemote = Outcome::remote_other_socket;
    for (const Wait wait : {Wait::waiting, Wait::unknown}) {
        const Counts busy = counts_of(wait, Outcome::local, 3000);
        EXPECT_TRUE(ranks_before(busy, counts_of(wait, kRemote, 1)));
        EXPECT_TRUE(ranks_before(counts_of(wait, kRemote, 100), busy));
    }
    EXPECT_TRUE(ranks_before(counts_of(Wait::waiting, kRemote, 100),
                             counts_of(Wait::computing, kRemote, 3000)));
}

}  // namespace
}  // namespace numatop
