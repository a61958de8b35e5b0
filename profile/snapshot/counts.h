#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "profile/snapshot/tally.h"

namespace numatop {

struct Share {
    double value = 0;
    double error = 0;  // half the width of a 95% interval, from sampling alone
};

// A share of CPU time. Its range also covers what the method cannot tell.
struct Estimate : Share {
    double low = 0, high = 0;
};

// A sum of tallies.
struct Counts {
    // Access samples: `samples` is the sum of the other five. `kernel` counts those of the kernel
    // whose data was not placed.
    uint64_t samples = 0, local = 0, remote = 0, cached = 0, kernel = 0, unknown = 0;
    double weight = 0, local_weight = 0, remote_weight = 0;
    double same_socket_weight = 0, other_socket_weight = 0, cpuless_weight = 0;  // of remote_weight
    double weight_squares = 0;  // of the local and remote samples

    // The CPU time whose samples were judged for wait, and parts of it. What is doubtful is not in
    // the wait.
    double timed_seconds = 0, timed_squares = 0;
    double wait_seconds = 0, remote_wait_seconds = 0;
    double doubtful_seconds = 0, remote_doubtful_seconds = 0;

    uint64_t latency_samples = 0, latency_cycles = 0;

    // Hardware counters. They mean something only where Measurement::counts() says so.
    double cycles = 0, instructions = 0, local_dram = 0, remote_dram = 0;

    void add(const Tally& tally);
    Counts& operator+=(const Counts& other);

    // Remote weight over local plus remote weight. Most callers want Snapshot::remote_share,
    // which knows that one node has none.
    std::optional<Share> remote_share() const;

    // Of timed_seconds. Nothing where wait was not measured.
    std::optional<Estimate> share_of_time(double waiting, double doubtful) const;
    std::optional<Estimate> wait_share() const {
        return share_of_time(wait_seconds, doubtful_seconds);
    }
    std::optional<Estimate> remote_wait_share() const {
        return share_of_time(remote_wait_seconds, remote_doubtful_seconds);
    }

    // The share of samples that are local, remote or cached.
    std::optional<double> coverage() const;

    bool operator==(const Counts&) const = default;
};

// Every ranked list is in ascending order of this: by remote wait, then wait, then samples. Where
// wait is not measured, remote weight stands in. A figure that rests on a few samples counts as 0.
using Rank = std::tuple<double, double, double>;
Rank rank_of(const Counts& counts);

inline bool ranks_before(const Counts& left, const Counts& right) {
    return rank_of(left) < rank_of(right);
}

// `part` of `samples` equally weighted ones, which may be an effective, fractional number.
Share share_of(double part, double samples);

}  // namespace numatop
