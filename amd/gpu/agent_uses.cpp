// KFD accounts for compute processes (HIP, OpenCL). Graphics and video go through DRM alone, which
// accounts by descriptor. KFD's memory shows in both, so a process is read from only one.
#include <algorithm>
#include <filesystem>
#include <set>

#include "amd/gpu/agents.h"
#include "amd/gpu/kfd.h"

namespace numatop::gpu {
namespace {

using Uses = std::map<ProcessId, std::vector<AgentUse>>;

// KFD names processes by their ids in the first namespace, whose inode number is fixed.
bool sees_host_pids(const os::Root& root) {
    const auto space =
        root.read_link(root.is_this_machine() ? "proc/self/ns/pid" : "proc/1/ns/pid");
    return !space || *space == "pid:[4026531836]";
}

// By gpu_id.
std::map<uint64_t, uint32_t> count_queues(const os::Root& root, const std::string& process) {
    std::vector<std::string> lists{process + "/queues"};
    for (const int context : root.list_numbered(process, "context_")) {
        lists.push_back(fmt::format("{}/context_{}/queues", process, context));
    }
    std::map<uint64_t, uint32_t> counts;
    for (const std::string& list : lists) {
        for (const std::string& queue : root.list(list)) {
            if (const auto id = kfd::read_count(root, fmt::format("{}/{}/gpuid", list, queue))) {
                ++counts[*id];
            }
        }
    }
    return counts;
}

void add_compute_uses(const os::Root& root, const std::vector<Agent>& agents, Uses& uses) {
    const std::vector<int> pids = root.list_numbered(kfd::kProcesses, "");
    if (pids.empty() || !sees_host_pids(root)) return;
    std::vector<std::pair<AgentId, uint64_t>> gpu_ids;
    for (const Agent& agent : agents) {
        if (const auto id = kfd::read_count(root, kfd::node_path(agent.id, "gpu_id"))) {
            gpu_ids.emplace_back(agent.id, *id);
        }
    }
    for (const int pid : pids) {
        const std::string process = fmt::format("{}/{}", kfd::kProcesses, pid);
        auto queues = count_queues(root, process);
        for (const auto& ids : gpu_ids) {
            const auto count = [&](std::string_view prefix, std::string_view file) {
                return kfd::read_count(
                    root, fmt::format("{}/{}_{}{}", process, prefix, ids.second, file));
            };
            AgentUse use{ids.first, count("vram", ""), queues[ids.second]};
            // The driver's sum can fall below zero, and is then printed unsigned.
            if (use.vram_bytes > uint64_t{INT64_MAX}) use.vram_bytes.reset();
            // A process has these files for every agent that it can see, used or not.
            if (use.vram_bytes.value_or(0) == 0 && use.queues == 0U) continue;
            use.evicted_ms = count("stats", "/evicted_ms");
            use.page_faults = count("counters", "/faults");
            use.pages_in = count("counters", "/page_in");
            use.pages_out = count("counters", "/page_out");
            uses[ProcessId{pid}].push_back(use);
        }
    }
}

// Linux 6.1 names the thread that opened the device.
int process_of(const os::Root& root, int thread) {
    const std::string status = root.read(fmt::format("proc/{}/status", thread)).value_or("");
    return parse_integer<int>(field_of(status, "Tgid").value_or("")).value_or(thread);
}

// debugfs names the clients, which saves looking through every process's descriptors.
std::set<int> possible_drm_clients(const os::Root& root) {
    std::set<int> pids;
    bool listed = false;
    for (const int minor : root.list_numbered("sys/kernel/debug/dri", "")) {
        const auto clients = root.read(fmt::format("sys/kernel/debug/dri/{}/clients", minor));
        if (!clients) continue;
        listed = true;
        for (const std::string_view line : lines_of(*clients)) {
            constexpr size_t kCommandColumns = 20;
            const auto words = words_of(line.substr(std::min(line.size(), kCommandColumns)));
            if (words.empty()) continue;
            if (const auto pid = parse_integer<int>(words.front())) pids.insert(*pid);
        }
    }
    if (listed) {
        std::set<int> processes;
        for (const int thread : pids) processes.insert(process_of(root, thread));
        return processes;
    }
    const std::vector<int> all = root.list_numbered("proc", "");
    return {all.begin(), all.end()};
}

// The keys have been renamed. Each list ends with that of Linux 5.14 to 5.18.
std::string_view first_field(std::string_view fdinfo,
                             std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) {
        if (const auto value = field_of(fdinfo, key)) return *value;
    }
    return {};
}

std::optional<uint64_t> resident_vram(std::string_view fdinfo) {
    const auto words =
        words_of(first_field(fdinfo, {"drm-resident-vram", "drm-memory-vram", "vram mem"}));
    const auto number = words.empty() ? std::nullopt : parse_integer(words.front());
    if (!number) return std::nullopt;
    const std::string_view unit = words.back();
    return *number << (unit == "KiB" || unit == "kB" ? 10 : unit == "MiB" ? 20 : 0);
}

// All partitions of a device state its address, but each has a render node of its own.
const Agent* agent_behind(const os::Root& root, const std::vector<Agent>& agents,
                          std::string_view address, std::string_view device) {
    const Agent* first = nullptr;
    for (const Agent& agent : agents) {
        if (agent.pci_address != address) continue;
        if (agent.partition_count == 1) return &agent;
        const kfd::Properties node(root, kfd::node_path(agent.id, "properties"));
        if (device == fmt::format("/dev/dri/renderD{}", node["drm_render_minor"].value_or(0)))
            return &agent;
        if (agent.partition == 0) first = &agent;
    }
    return first;
}

std::vector<AgentUse> read_drm_uses(const os::Root& root, const std::vector<Agent>& agents,
                                    int pid) {
    // A server may hold a million sockets; a GPU is opened early.
    constexpr size_t kDescriptorsSearched = 256;
    std::map<AgentId, uint64_t> vram;
    std::set<std::pair<AgentId, std::string>> clients;
    std::error_code error;
    std::filesystem::directory_iterator entry(root.path(fmt::format("proc/{}/fdinfo", pid)), error);
    for (size_t seen = 0; entry != end(entry) && seen < kDescriptorsSearched;
         entry.increment(error), ++seen) {
        const auto link =
            root.read_link(fmt::format("proc/{}/fd/{}", pid, entry->path().filename().string()));
        if (link && !link->starts_with("/dev/dri/")) continue;
        const std::string fdinfo = read_file(entry->path()).value_or("");
        const uint64_t bytes = resident_vram(fdinfo).value_or(0);
        if (bytes == 0) continue;
        const Agent* agent = agent_behind(root, agents, first_field(fdinfo, {"drm-pdev", "pdev"}),
                                          link.value_or(""));
        if (agent == nullptr) continue;
        // Duplicated descriptors are one client.
        if (clients.emplace(agent->id, first_field(fdinfo, {"drm-client-id", "pasid"})).second) {
            vram[agent->id] += bytes;
        }
    }
    std::vector<AgentUse> uses;
    uses.reserve(vram.size());
    for (const auto& [agent, bytes] : vram) uses.push_back({agent, bytes});
    return uses;
}

}  // namespace

Uses read_agent_uses(const os::Root& root, const std::vector<Agent>& agents) {
    Uses uses;
    if (agents.empty()) return uses;
    add_compute_uses(root, agents, uses);
    for (const int pid : possible_drm_clients(root)) {
        if (uses.contains(ProcessId{pid})) continue;
        if (auto found = read_drm_uses(root, agents, pid); !found.empty()) {
            uses.emplace(ProcessId{pid}, std::move(found));
        }
    }
    return uses;
}

}  // namespace numatop::gpu
