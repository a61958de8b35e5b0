#include "profile/run/machine_reader.h"

#include "amd/gpu/agents.h"
#include "common/base/text.h"
#include "common/os/isolated_cpus.h"
#include "profile/timer/calibration/calibration.h"

namespace numatop {
namespace {

constexpr std::string_view kOnlineCpus = "sys/devices/system/cpu/online";

// From the "cpuN" lines of /proc/stat: user, nice, system, irq and softirq time.
std::map<CpuId, uint64_t> parse_busy_ticks(std::string_view stat) {
    std::map<CpuId, uint64_t> ticks;
    for (const std::string_view line : split(stat.substr(0, stat.find("\nintr")), "\n")) {
        const auto fields = split(line, " ");
        if (fields.size() < 8 || !line.starts_with("cpu")) continue;
        const auto cpu = parse_integer<int32_t>(fields[0].substr(3));
        if (!cpu) continue;
        for (const size_t field : {1, 2, 3, 6, 7}) {
            ticks[CpuId{*cpu}] += parse_integer(fields[field]).value_or(0);
        }
    }
    return ticks;
}

os::Topology without_cpus(os::Topology topology, const std::vector<CpuId>& sorted) {
    for (os::Node& node : topology.nodes)
        std::erase_if(node.cpus,
                      [&](CpuId cpu) { return std::ranges::binary_search(sorted, cpu); });
    return topology;
}

}  // namespace

MachineReader::MachineReader(os::Root root, os::Topology topology)
    : root_(std::move(root)),
      topology_(std::move(topology)),
      online_cpus_(root_.read_line(kOnlineCpus)),
      devices_(os::read_pci_devices(root_)) {
    if (root_.is_this_machine())
        measured_latencies_ =
            measure_latencies(without_cpus(topology_, os::read_isolated_cpus(root_)));
    read();
}

std::map<CpuId, double> MachineReader::read_busy_seconds() {
    const auto earlier =
        std::exchange(busy_ticks_, parse_busy_ticks(root_.read("proc/stat").value_or("")));
    const auto ticks_per_second = static_cast<double>(::sysconf(_SC_CLK_TCK));
    std::map<CpuId, double> busy;
    for (const auto& [cpu, now] : busy_ticks_) {
        const auto before = earlier.find(cpu);
        if (before == earlier.end()) continue;
        busy[cpu] = static_cast<double>(now - std::min(before->second, now)) / ticks_per_second;
    }
    return busy;
}

Machine MachineReader::read() {
    if (auto online = root_.read_line(kOnlineCpus); online != online_cpus_) {
        online_cpus_ = std::move(online);
        topology_ = os::read_topology(root_).value_or(topology_);
    }
    const os::SystemCounters counters = os::read_system_counters(root_);
    Machine machine{.topology = topology_,
                    .settings = os::read_memory_settings(root_),
                    .counters = counters - std::exchange(system_counters_, counters),
                    .gpus = gpu::read_agents(root_),
                    .devices = devices_,
                    .host_name = root_.read_line("proc/sys/kernel/hostname").value_or(""),
                    .kernel_release = root_.read_line("proc/sys/kernel/osrelease").value_or("")};
    const std::map<CpuId, double> busy = read_busy_seconds();
    for (const os::Node& node : topology_.nodes) {
        const os::NodeCounters now = os::read_node_counters(root_, node.id);
        if (!speeds_.contains(node.id)) speeds_[node.id] = os::read_node_speed(root_, node.id);
        NodeState state{.id = node.id,
                        .memory = os::read_node_memory(root_, node.id),
                        .counters = now - std::exchange(node_counters_[node.id], now),
                        .huge_page_pools = os::read_huge_page_pools(root_, node.id),
                        .speed = speeds_[node.id]};
        for (const CpuId cpu : node.cpus) {
            const auto it = busy.find(cpu);
            if (it == busy.end()) continue;
            state.busy_seconds = state.busy_seconds.value_or(0) + it->second;
            state.cpu_busy_seconds.push_back(it->second);
        }
        if (state.cpu_busy_seconds.size() != node.cpus.size()) state.cpu_busy_seconds.clear();
        machine.nodes.push_back(state);
    }
    machine.latencies = complete_latencies(machine, measured_latencies_);
    return machine;
}

}  // namespace numatop
