#include "ui/export/json_machine.h"

#include "profile/snapshot/node_latency.h"
#include "ui/views/names.h"

namespace numatop::ui {
namespace {

void write_latencies(JsonWriter& json, const Machine& machine, NodeId from) {
    std::vector<std::optional<double>> latencies;
    std::vector<std::optional<std::string_view>> origins;
    for (const os::Node& to : machine.topology.nodes) {
        const NodeLatency* entry = find_latency(machine, from, to.id);
        latencies.push_back(entry != nullptr ? std::optional(entry->ns) : std::nullopt);
        origins.push_back(entry != nullptr ? std::optional(name_of(entry->origin)) : std::nullopt);
    }
    json.field("latency_ns", latencies);
    json.field("latency_origins", origins);
}

void write_node(JsonWriter& json, const Machine& machine, const os::Node& node) {
    const NodeState& state = state_of(machine, node.id);
    json.field("id", node.id);
    json.field("cpus", node.cpus);
    json.field("memory_bytes", node.memory_bytes);
    json.field("distances", node.distances);
    write_latencies(json, machine, node.id);
    json.field("socket", node.socket);
    json.field("free_bytes", state.memory.free);
    json.field("busy_seconds", state.busy_seconds);
    json.field("pages_spilled_in", state.counters.spilled_in);
    json.field("pages_spilled_out", state.counters.spilled_out);
}

void write_agent(JsonWriter& json, const gpu::Agent& agent) {
    json.field("id", agent.id);
    json.field("target", known(agent.target));
    json.field("numa_node", agent.numa_node);
    json.field("compute_units", agent.compute_units);
    json.field("name", known(agent.name));
    json.field("pci_address", known(agent.pci_address));
    json.field("partition", agent.partition);
    json.field("partition_count", agent.partition_count);
    json.field("xgmi_peers", agent.xgmi_peers);
    json.field("suspended", agent.suspended);
    json.field("vram_bytes", agent.vram_bytes);
    json.field("vram_used_bytes", agent.vram_used_bytes);
    json.field("busy_share", agent.busy_share);
}

}  // namespace

void write_machine_fields(JsonWriter& json, const Machine& machine) {
    json.field("version", kJsonVersion);
    json.objects("nodes", machine.topology.nodes,
                 [&](const os::Node& node) { write_node(json, machine, node); });
    json.objects("gpus", machine.gpus, [&](const gpu::Agent& agent) { write_agent(json, agent); });
    json.objects("devices", machine.devices, [&](const os::PciDevice& device) {
        json.field("kind", name_of(device.kind));
        json.field("name", device.name);
        json.field("pci_address", device.address);
        json.field("numa_node", device.node);
    });
    json.field("virtualized", machine.topology.virtualized);
    json.field("numa_balancing", machine.settings.numa_balancing);
    json.field("zone_reclaim_mode", machine.settings.zone_reclaim_mode);
}

}  // namespace numatop::ui
