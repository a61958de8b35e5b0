#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "profile/snapshot/notice.h"
#include "profile/snapshot/tally.h"

namespace numatop {

enum class Source : uint8_t {
    none,  // no sampling: CPU time and residency from /proc
    timer,
    pebs,
    ibs,
    power,
    events,  // a perf.data file of other events
    gpu,
    other,
    spe,  // in a perf.data file only
};

// The unit of an access sample's weight.
enum class Basis : uint8_t {
    cpu_time,  // seconds
    sampled_loads,
    sampled_ops,
    samples,
    other,
};

// How the figures were taken, and so which of them exist.
struct Measurement {
    Source source = Source::none;
    Basis basis = Basis::cpu_time;
    std::optional<double> rate_hz;  // access samples a second on a busy CPU
    std::optional<double> cpu_hz;   // turns latency in cycles into time
    bool has_cpu_time = false;
    bool has_latency = false;
    bool has_first_touch = false;
    bool has_wait = false;
    std::vector<Event> counters;
    std::vector<Notice> notices;

    bool counts(Event counter) const { return std::ranges::count(counters, counter) > 0; }
    bool operator==(const Measurement&) const = default;
};

struct Quality {
    uint64_t samples = 0;  // of every event
    uint64_t lost = 0;
    uint64_t throttled = 0;
    uint64_t whole_stacks = 0, cut_stacks = 0;
    bool operator==(const Quality&) const = default;
};

}  // namespace numatop
