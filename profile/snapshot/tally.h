#pragma once

#include <cstdint>

#include "common/base/ids.h"
#include "common/perf/memory_level.h"
#include "profile/snapshot/code.h"

namespace numatop {

// Indexes into one process's lists.
enum class ThreadIndex : uint32_t {};
enum class RegionIndex : uint32_t {};
constexpr RegionIndex kNoRegion{UINT32_MAX};

// What a sample is a sample of.
enum class Event : uint8_t {
    access,  // the source's main event; its weight is in the unit of the basis
    // Hardware counters; their weight is the count, scaled for multiplexing.
    cycles,
    instructions,
    local_dram,
    remote_dram,
};

// The verdict on an access sample.
enum class Outcome : uint8_t {
    local,
    remote_same_socket,
    remote_other_socket,  // also where the hardware says only "remote"
    remote_cpuless,
    cached,
    kernel,
    unknown,
};

constexpr bool is_remote(Outcome outcome) {
    return outcome >= Outcome::remote_same_socket && outcome <= Outcome::remote_cpuless;
}

// What the samples of one tally have in common.
struct TallyKey {
    ThreadIndex thread{};
    RegionIndex region = kNoRegion;
    StackId stack{};
    NodeId cpu_node = kNoNode;
    NodeId memory_node = kNoNode;
    Event event = Event::access;
    Outcome outcome = Outcome::unknown;
    perf::MemoryLevel level = perf::MemoryLevel::unknown;
    uint8_t latency_bucket = 0;  // see latency.h; 0 is unmeasured
    uint32_t stall = 0;          // GPU samples: 1 + an index into Snapshot::stall_reasons

    bool operator==(const TallyKey&) const = default;

    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const TallyKey& key) {
        static_assert(std::has_unique_object_representations_v<TallyKey>);
        return Hash::combine_contiguous(std::move(hash), reinterpret_cast<const char*>(&key),
                                        sizeof key);
    }
};

struct TallySums {
    uint64_t samples = 0;
    double weight = 0;
    double weight_squares = 0;  // for the error of a share of unequal weights
    uint64_t latency_cycles = 0;

    TallySums& operator+=(const TallySums& other) {
        samples += other.samples;
        weight += other.weight;
        weight_squares += other.weight_squares;
        latency_cycles += other.latency_cycles;
        return *this;
    }
    bool operator==(const TallySums&) const = default;
};

// The one table of measurements. Every figure by thread, region, node or chain is a sum of these.
struct Tally {
    TallyKey key;
    TallySums sums;
    bool operator==(const Tally&) const = default;
};

}  // namespace numatop
