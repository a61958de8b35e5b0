#pragma once

#include <cstddef>
#include <cstdint>

#include "common/base/ids.h"
#include "common/perf/memory_level.h"
#include "profile/snapshot/code.h"

namespace numatop {

// Indexes into one process's lists.
enum class ThreadIndex : uint32_t {};
enum class RegionIndex : uint32_t {};
constexpr RegionIndex kNoRegion{UINT32_MAX};
enum class ObjectIndex : uint32_t {};
constexpr ObjectIndex kNoObject{UINT32_MAX};

// What a sample is a sample of.
enum class Event : uint8_t {
    access,  // the source's main event; its weight is in the unit of the basis
    // Hardware counters; their weight is the count, scaled for multiplexing.
    cycles,
    instructions,
    local_dram,
    remote_dram,
    other,
    clock,  // CPU time in seconds beside a hardware source, which tells the wait
};

enum class Mode : uint8_t { user, kernel, other };

// The verdict on an access sample.
enum class Outcome : uint8_t {
    local,
    remote_same_socket,
    remote_other_socket,  // also where the hardware says only "remote"
    remote_cpuless,
    cached,
    unknown,
};

// Why an outcome is unknown.
enum class Doubt : uint8_t {
    none,
    no_address,      // the sample tells of no data address
    no_page,         // no page was there when we asked
    page_gone,       // the memory was unmapped before we could ask
    process_gone,    // the process exited or called exec before we could ask
    address_reused,  // what we could see there came after the sample
    records_lost,    // the mappings may have changed unseen
    no_node,         // the input does not tell the node of the page or of the CPU
    no_level,        // the hardware does not say where the data came from
    other,
};

// What the CPU was doing when a timer sampled it.
enum class Wait : uint8_t {
    unknown,  // not measured
    computing,
    waiting,   // for data that is not shown to be cached
    doubtful,  // stalled while other work probably went on, or on data that could not be judged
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
    uint8_t latency_bucket = 0;      // see latency.h; 0 is unmeasured
    uint32_t stall = 0;              // GPU samples: 1 + an index into Snapshot::stall_reasons
    ObjectIndex object = kNoObject;  // within the region
    Mode mode = Mode::user;
    Doubt doubt = Doubt::none;
    Wait wait = Wait::unknown;

    constexpr bool is_unplaced_kernel() const {
        return mode == Mode::kernel && outcome == Outcome::unknown;
    }

    bool operator==(const TallyKey&) const = default;

    // As bytes, up to the padding at its end.
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const TallyKey& key) {
        return Hash::combine_contiguous(std::move(hash), reinterpret_cast<const char*>(&key),
                                        offsetof(TallyKey, wait) + sizeof key.wait);
    }
};

struct TallySums {
    uint64_t samples = 0;
    double weight = 0;
    double weight_squares = 0;  // for the error of a share of unequal weights
    uint64_t latency_cycles = 0;
    // A bit for each slice that was sampled: of the object's blocks if it has any, else of the
    // region.
    uint64_t slices = 0;

    TallySums& operator+=(const TallySums& other) {
        samples += other.samples;
        weight += other.weight;
        weight_squares += other.weight_squares;
        latency_cycles += other.latency_cycles;
        slices |= other.slices;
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
