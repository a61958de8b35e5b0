#pragma once

#include <optional>
#include <vector>

#include "common/perf/pmu.h"

// The terms in which each vendor's folder describes its hardware.
namespace numatop::perf {

// Samples memory accesses with their address, origin and latency.
struct AccessEvent {
    EventCode code;
    std::optional<EventCode> group_leader;
    unsigned precise_ip = 0;
    // What it counts in a second of memory-bound work, roughly. The first period follows from it.
    double usual_per_second = 10e6;
    uint64_t period_step = 1;  // every period is a multiple of it
    // IBS refuses every exclude_ bit. It leaves out the kernel only as `user_only_code`.
    bool takes_exclusions = true;
    std::optional<EventCode> user_only_code;
};

// Reads served by DRAM. The events of one list add up.
struct DramCounters {
    std::vector<EventCode> local, remote;
};

// Counts the transfers of one socket or die on each of its CPUs.
struct TrafficCounter {
    EventCode code;
    double bytes_per_count = 64;
    std::optional<uint32_t> link;  // else a memory controller
};

}  // namespace numatop::perf
