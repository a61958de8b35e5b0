#include "amd/gpu/agents.h"

#include <algorithm>
#include <set>

#include "amd/gpu/gpu_metrics.h"
#include "amd/gpu/kfd.h"

namespace numatop::gpu {
namespace {

constexpr uint64_t kXgmiLink = 11, kSystemHeap = 0;

struct PciFunction {
    std::string directory;
    uint32_t partition_count = 1, dies_per_partition = 0;
    std::optional<std::string> metrics;  // read once for all its partitions

    std::string file(std::string_view name) const { return fmt::format("{}/{}", directory, name); }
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
    function.dies_per_partition = node["num_xcc"].value_or(0);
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

// KFD's own numbers leave out nodes without CPUs, and it links a GPU of unknown place to node 0.
void read_numa_node(const os::Root& root, const PciFunction& function, size_t cpu_node_count,
                    Agent& agent) {
    const auto node = root.read_integer(function.file("numa_node"));
    if (!node) return;
    if (*node >= 0) {
        agent.numa_node = static_cast<NodeId>(*node);
    } else if (cpu_node_count > 1) {
        agent.numa_node = kNoNode;
    }
}

// On an APU, KFD may serve "VRAM" from system memory, which DRM calls GTT. No file says so, but
// KFD's total is then that pool's.
void read_memory_in_use(const os::Root& root, const PciFunction& function, Agent& agent) {
    const auto count = [&](std::string_view name) {
        return kfd::read_count(root, function.file(name));
    };
    const auto vram = count("mem_info_vram_total"), gtt = count("mem_info_gtt_total");
    if (!agent.vram_bytes) agent.vram_bytes = vram;
    const auto gap_to = [&](uint64_t total) {
        return std::max(total, *agent.vram_bytes) - std::min(total, *agent.vram_bytes);
    };
    const bool uses_gtt =
        agent.vram_bytes && gtt && (vram.value_or(0) == 0 || gap_to(*gtt) < gap_to(*vram));
    agent.vram_used_bytes = count(uses_gtt ? "mem_info_gtt_used" : "mem_info_vram_used");
}

void read_usage(const os::Root& root, PciFunction& function, Agent& agent) {
    agent.partition_count = function.partition_count;
    // A device cgroup may hide all partitions but the first.
    const std::string mode =
        root.read_line(function.file("current_compute_partition")).value_or("");
    const bool is_partition =
        function.partition_count > 1 || (mode.ends_with("PX") && mode != "SPX");
    // No file tells how much of the memory in use is one partition's.
    if (!is_partition) read_memory_in_use(root, function, agent);
    // The figures below come from the firmware, and asking for them powers the device up.
    agent.suspended =
        root.read_line(function.file("power/runtime_status")).value_or("").starts_with("suspend");
    if (agent.suspended) return;
    if (is_partition) {
        if (!function.metrics)
            function.metrics = root.read(function.file("gpu_metrics")).value_or("");
        agent.busy_share = partition_busy_share(bytes_of(*function.metrics), agent.partition,
                                                function.dies_per_partition);
    } else if (const auto busy = kfd::read_count(root, function.file("gpu_busy_percent"));
               busy && *busy <= 100) {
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
        PciFunction& function = functions[agent.pci_address];
        read_numa_node(root, function, cpu_nodes.size(), agent);
        read_usage(root, function, agent);
        // KFD also calls the path between two partitions of one device XGMI.
        std::erase_if(agent.xgmi_peers, [&](AgentId id) {
            const auto peer = std::ranges::find(agents, id, &Agent::id);
            return peer == agents.end() || peer->pci_address == agent.pci_address;
        });
    }
    return agents;
}

}  // namespace numatop::gpu
