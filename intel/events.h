#pragma once

#include "common/os/cpu_model.h"
#include "common/perf/hardware_events.h"

namespace numatop::intel {

// PEBS: one event for each kind of core.
Result<std::vector<perf::AccessEvent>> load_latency_events(const os::Root& root);

// Empty for a model that the table lacks: these encodings change from one generation to the next.
Result<perf::DramCounters> dram_counters(const os::Root& root, const os::CpuModel& cpu);

// Memory controllers, and QPI or UPI links.
std::vector<perf::TrafficCounter> traffic_counters(const os::Root& root, const os::CpuModel& cpu);

}  // namespace numatop::intel
