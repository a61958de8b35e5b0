#pragma once

#include "common/perf/hardware_events.h"
#include "common/perf/kernel.h"
#include "profile/snapshot/machine.h"

namespace numatop::live {

// Counts the bytes that cross each socket's memory controllers and links.
class TrafficMeter {
public:
    TrafficMeter() = default;

    // All or nothing, since a sum that lacks a controller would be wrong.
    static Result<TrafficMeter> open(perf::Kernel& kernel,
                                     const std::vector<perf::TrafficCounter>& counters,
                                     const os::Topology& topology);

    // Since the last call. A figure is left out if one of its counters did not run.
    std::vector<Traffic> take();

private:
    struct Counter {
        std::unique_ptr<perf::OpenEvent> event;
        double bytes_per_count = 0;
        perf::Reading reading;
    };
    struct Figure {
        Traffic traffic;
        std::vector<Counter> counters;
    };

    std::vector<Figure> figures_;
};

}  // namespace numatop::live
