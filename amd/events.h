#pragma once

#include "common/os/cpu_model.h"
#include "common/perf/hardware_events.h"

namespace numatop::amd {

Result<std::vector<perf::AccessEvent>> ibs_op_events(const os::Root& root);

// Cache fills from DRAM. Empty for a family that the table lacks.
Result<perf::DramCounters> dram_counters(const os::Root& root, const os::CpuModel& cpu);

// The memory controllers where the kernel offers them, else their ports on the data fabric.
std::vector<perf::TrafficCounter> traffic_counters(const os::Root& root, const os::CpuModel& cpu);

}  // namespace numatop::amd
