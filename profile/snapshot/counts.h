#pragma once

#include <cstdint>
#include <optional>

#include "profile/snapshot/tally.h"

namespace numatop {

struct Share {
    double value = 0;
    double error = 0;  // half the width of a 95% interval, from sampling alone
};

// A sum of tallies.
struct Counts {
    // Access samples: `samples` is the sum of the other five. `kernel` counts those of the kernel
    // whose data was not placed.
    uint64_t samples = 0, local = 0, remote = 0, cached = 0, kernel = 0, unknown = 0;
    double weight = 0, local_weight = 0, remote_weight = 0;
    double same_socket_weight = 0, other_socket_weight = 0, cpuless_weight = 0;  // of remote_weight
    double weight_squares = 0;  // of the local and remote samples

    uint64_t latency_samples = 0, latency_cycles = 0;

    // Hardware counters. They mean something only where Measurement::counts() says so.
    double cycles = 0, instructions = 0, local_dram = 0, remote_dram = 0;

    void add(const Tally& tally);
    Counts& operator+=(const Counts& other);

    // Remote weight over local plus remote weight. Most callers want Snapshot::remote_share,
    // which knows that one node has none.
    std::optional<Share> remote_share() const;

    // The share of samples that are local, remote or cached.
    std::optional<double> coverage() const;

    bool operator==(const Counts&) const = default;
};

// The order of every ranked list: by remote weight, then samples.
inline bool ranks_before(const Counts& left, const Counts& right) {
    if (left.remote_weight != right.remote_weight) return left.remote_weight > right.remote_weight;
    return left.samples > right.samples;
}

// `part` of `samples` equally weighted ones, which may be an effective, fractional number.
Share share_of(double part, double samples);

}  // namespace numatop
