#pragma once

#include "common/os/cpu_model.h"
#include "common/perf/hardware_events.h"

namespace numatop::power {

// Marked loads, from POWER9 on.
Result<std::vector<perf::AccessEvent>> marked_load_events(const os::Root& root);

// Empty for a processor that the table lacks.
Result<perf::DramCounters> dram_counters(const os::Root& root, const os::CpuModel& cpu);

}  // namespace numatop::power
