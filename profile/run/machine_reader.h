#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/os/root.h"
#include "profile/snapshot/machine.h"

namespace numatop {

// Reads the machine's own figures, as changes since the last reading.
class MachineReader {
public:
    MachineReader(os::Root root, os::Topology topology);

    Machine read();

private:
    std::map<CpuId, double> read_busy_seconds();

    os::Root root_;
    os::Topology topology_;
    std::optional<std::string> online_cpus_;
    std::vector<os::PciDevice> devices_;
    std::vector<NodeLatency> measured_latencies_;
    std::map<CpuId, uint64_t> busy_ticks_;
    std::map<NodeId, os::NodeCounters> node_counters_;
    std::map<NodeId, os::NodeSpeed> speeds_;
    os::SystemCounters system_counters_;
};

}  // namespace numatop
