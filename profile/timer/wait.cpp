#include "profile/timer/wait.h"

#include <absl/container/flat_hash_map.h>

#include <cmath>

#include "common/base/mix.h"

namespace numatop {
namespace {

using Served = MemoryUse::Served;

int slowness(Served served) {
    return served == Served::cache ? 0 : served == Served::probably_cache ? 1 : 2;
}

bool is_clocked_wait(const Tally& tally) {
    return tally.key.event == Event::clock && tally.key.wait == Wait::waiting;
}

// The cycles that all the loads which a tally stands for took, if they went to memory.
double miss_cycles(const Tally& tally) {
    const auto& [key, sums] = tally;
    const bool missed = key.outcome == Outcome::local || is_remote(key.outcome);
    if (key.event != Event::access || !missed || sums.samples == 0) return 0;
    return sums.weight * static_cast<double>(sums.latency_cycles) /
           static_cast<double>(sums.samples);
}

}  // namespace

Wait judge_wait(Wait if_uncached, bool held_up, Served served) {
    switch (served) {
    case Served::cache: return Wait::computing;
    case Served::probably_cache:
        return if_uncached == Wait::computing ? if_uncached : Wait::doubtful;
    case Served::contended:
    case Served::bouncing: return held_up ? Wait::waiting : Wait::computing;
    case Served::memory: break;
    }
    return if_uncached;
}

bool first_side_is_slower(const MemoryUse& first, const MemoryUse& second) {
    if (slowness(first.served) != slowness(second.served))
        return slowness(first.served) > slowness(second.served);
    return mix(first.position) % 2 != 0;
}

void divide_wait_by_latency(const Code& code, Process& process) {
    struct Stake {
        TallySums wait;
        double cycles = 0, samples_given = 0;
    };
    absl::flat_hash_map<std::pair<ThreadIndex, FunctionId>, Stake> stakes;
    const auto stake_of = [&](const Tally& tally) -> Stake& {
        return stakes[{tally.key.thread, code.leaf_function(tally.key.stack)}];
    };
    for (const Tally& tally : process.tallies) {
        if (is_clocked_wait(tally)) stake_of(tally).wait += tally.sums;
    }
    if (stakes.empty()) return;
    for (const Tally& tally : process.tallies) stake_of(tally).cycles += miss_cycles(tally);

    // Where the hardware saw no miss, as for stores under PEBS, the clock's own verdict stands.
    absl::flat_hash_map<TallyKey, size_t> positions;
    std::vector<Tally> divided;
    for (const Tally& tally : process.tallies) {
        Stake& stake = stake_of(tally);
        if (!is_clocked_wait(tally) || stake.cycles == 0) divided.push_back(tally);
        if (stake.wait.weight == 0 || miss_cycles(tally) == 0) continue;
        TallyKey key = tally.key;
        key.event = Event::clock;
        key.wait = Wait::waiting;
        key.level = perf::MemoryLevel::unknown;
        key.latency_bucket = 0;
        const auto [it, is_new] = positions.try_emplace(key, divided.size());
        if (is_new) divided.push_back({key});
        // Both kinds of sample add to its error.
        const double part = miss_cycles(tally) / stake.cycles, seconds = part * stake.wait.weight;
        const double given =
            std::exchange(stake.samples_given,
                          stake.samples_given + part * static_cast<double>(stake.wait.samples));
        divided[it->second].sums +=
            {.samples = static_cast<uint64_t>(std::round(stake.samples_given) - std::round(given)),
             .weight = seconds,
             .weight_squares = part * stake.wait.weight_squares +
                               seconds * seconds / static_cast<double>(tally.sums.samples)};
    }
    process.tallies = std::move(divided);
    process.counts = {};
    for (const Tally& tally : process.tallies) process.counts.add(tally);
}

}  // namespace numatop
