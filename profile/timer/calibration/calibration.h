#pragma once

#include <vector>

#include "common/perf/kernel.h"
#include "profile/snapshot/machine.h"
#include "profile/timer/address/address_recovery.h"

// What a few milliseconds of loads that miss every cache tell about this machine.
namespace numatop {

// The error says why this CPU's interrupts do not tell waiting from computing.
Result<Skid> find_skid(perf::Kernel& kernel);

// From each node with CPUs to each node with memory. It takes under 100 ms and 16 MiB. A pair is
// left out where we may not use its CPUs or its memory, or that memory is short.
std::vector<NodeLatency> measure_latencies(const os::Topology& topology);

// Adds the pairs that were not measured, from the firmware's latencies and else its distances, on
// the scale of those that were. With neither a measurement nor a firmware latency there are none.
std::vector<NodeLatency> complete_latencies(const Machine& machine,
                                            const std::vector<NodeLatency>& measured);

}  // namespace numatop
