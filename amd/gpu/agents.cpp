#include "amd/gpu/agents.h"

#include <algorithm>
#include <set>

#include "amd/gpu/kfd.h"

namespace numatop::gpu {
namespace {

constexpr uint64_t kXgmiLink = 11, kSystemHeap = 0;

struct PciFunction {
    std::string directory;
    uint32_t partition_count = 1;
};
using PciFunctions = std::map<std::string, PciFunction>;  // by address

// Only the first partition's DRM node belongs to the PCI device. An SR-IOV function has its own.
void locate_on_bus(const os::Root& root, const kfd::Properties& node, Agent& agent,
                   PciFunctions& functions) {
    const std::string drm =
        fmt::format("sys/class/drm/renderD{}/device", node["drm_render_minor"].value_or(0));
    const std::string uevent = root.read(drm + "/uevent").value_or("");
    constexpr std::string_view kSlot = "PCI_SLOT_NAME=";
    for (const std::string_view line : lines_of(uevent)) {
        if (line.starts_with(kSlot)) agent.pci_address = line.substr(kSlot.size());
    }
    if (agent.pci_address.empty()) {
        const uint64_t location = node["location_id"].value_or(0);
        agent.pci_address = kfd::device_address(node["domain"].value_or(0), location);
        agent.partition = location & kfd::kFunctionBits;
    }
    PciFunction& function = functions[agent.pci_address];
    function.partition_count = std::max(function.partition_count, agent.partition + 1);
    if (!function.directory.empty()) return;
    function.directory =
        agent.partition == 0 && root.exists(drm) ? drm : "sys/bus/pci/devices/" + agent.pci_address;
}

void read_links(const os::Root& root, const std::set<uint64_t>& cpu_nodes, Agent& agent) {
    // An old APU is one node with its CPUs.
    if (cpu_nodes.contains(raw(agent.id))) agent.numa_node = static_cast<NodeId>(raw(agent.id));
    const std::string links = kfd::node_path(agent.id, "io_links");
    uint64_t nearest = UINT64_MAX;
    for (const int index : root.list_numbered(links, "")) {
        const kfd::Properties link(root, fmt::format("{}/{}/properties", links, index));
        const auto to = link["node_to"];
        if (!to) continue;
        if (!cpu_nodes.contains(*to)) {
            if (link["type"] == kXgmiLink) agent.xgmi_peers.push_back(static_cast<AgentId>(*to));
        } else if (const uint64_t weight = link["weight"].value_or(0); weight < nearest) {
            nearest = weight;
            agent.numa_node = static_cast<NodeId>(*to);
        }
    }
    std::ranges::sort(agent.xgmi_peers);
}

void read_memory_banks(const os::Root& root, Agent& agent) {
    const std::string banks = kfd::node_path(agent.id, "mem_banks");
    for (const int index : root.list_numbered(banks, "")) {
        const kfd::Properties bank(root, fmt::format("{}/{}/properties", banks, index));
        const auto size = bank["size_in_bytes"];
        if (!size || bank["heap_type"].value_or(kSystemHeap) == kSystemHeap) continue;
        agent.vram_bytes = agent.vram_bytes.value_or(0) + *size;
    }
}

void read_pci_function(const os::Root& root, const PciFunction& function, Agent& agent) {
    const auto file = [&](std::string_view name) {
        return fmt::format("{}/{}", function.directory, name);
    };
    agent.partition_count = function.partition_count;
    // KFD's own numbers leave out nodes without CPUs.
    if (const auto node = root.read_integer(file("numa_node")); node && *node >= 0) {
        agent.numa_node = static_cast<NodeId>(*node);
    }
    // No file tells how much of the memory in use is one partition's.
    if (function.partition_count == 1) {
        agent.vram_used_bytes = kfd::read_count(root, file("mem_info_vram_used"));
        if (!agent.vram_bytes)
            agent.vram_bytes = kfd::read_count(root, file("mem_info_vram_total"));
    }
    // The figures below come from the firmware, and asking for them powers the device up.
    agent.suspended =
        root.read_line(file("power/runtime_status")).value_or("").starts_with("suspend");
    if (agent.suspended) return;
    if (const auto busy = kfd::read_count(root, file("gpu_busy_percent")); busy && *busy <= 100) {
        agent.busy_share = static_cast<double>(*busy) / 100;
    }
}

Agent describe_node(const os::Root& root, AgentId id, const kfd::Properties& node) {
    Agent agent{.id = id, .target = kfd::target_name(node["gfx_target_version"].value_or(0))};
    agent.name = root.read_line(kfd::node_path(id, "name")).value_or("");
    if (agent.name == "ip discovery") agent.name.clear();
    if (const uint64_t per_unit = node["simd_per_cu"].value_or(0); per_unit > 0) {
        agent.compute_units = node["simd_count"].value_or(0) / per_unit;
    }
    read_memory_banks(root, agent);
    return agent;
}

}  // namespace

std::vector<Agent> read_agents(const os::Root& root) {
    std::vector<Agent> agents;
    std::set<uint64_t> cpu_nodes;
    PciFunctions functions;
    for (const int number : root.list_numbered(kfd::kNodes, "")) {
        const auto id = static_cast<AgentId>(number);
        const kfd::Properties node(root, kfd::node_path(id, "properties"));
        if (node["cpu_cores_count"] > 0U) cpu_nodes.insert(number);
        if (node["simd_count"].value_or(0) == 0) continue;
        agents.push_back(describe_node(root, id, node));
        locate_on_bus(root, node, agents.back(), functions);
    }
    for (Agent& agent : agents) {
        read_links(root, cpu_nodes, agent);
        read_pci_function(root, functions[agent.pci_address], agent);
        // KFD also calls the path between two partitions of one device XGMI.
        std::erase_if(agent.xgmi_peers, [&](AgentId id) {
            const auto peer = std::ranges::find(agents, id, &Agent::id);
            return peer == agents.end() || peer->pci_address == agent.pci_address;
        });
    }
    return agents;
}

}  // namespace numatop::gpu
