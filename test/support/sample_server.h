#pragma once

#include <string>

#include "profile/snapshot/snapshot.h"

namespace numatop::test {

struct SampleServer {
    int nodes = 2;
    bool has_pmu = false;   // PEBS latency, counters, bandwidth and resctrl
    bool has_gpus = false;  // and PCI devices
    std::string taint;      // starts every name that another user could choose
};

// One second in which something is known of everything that a window shows:
//
//   pid  comm      samples  remote  local  cached  kernel
//   100  postgres     1000     600    200     150      50   with thread 101, a finding and a
//   listing 200  redis        1500     100   1400                   shares postgres's SysV segment
//   300  sleeper         0
//
// With one node, the remote samples are local.
Snapshot snapshot_of(const SampleServer& server);

}  // namespace numatop::test
