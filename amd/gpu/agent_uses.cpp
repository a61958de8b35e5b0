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
    if (listed) return pids;
    const std::vector<int> all = root.list_numbered("proc", "");
    return {all.begin(), all.end()};
}

std::optional<uint64_t> resident_vram(std::string_view fdinfo) {
    auto value = field_of(fdinfo, "drm-resident-vram");
    if (!value) value = field_of(fdinfo, "drm-memory-vram");
    const auto words = words_of(value.value_or(""));
    const auto number = words.empty() ? std::nullopt : parse_integer(words.front());
    if (!number) return std::nullopt;
    return *number << (words.back() == "KiB" ? 10 : words.back() == "MiB" ? 20 : 0);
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
        const auto agent = std::ranges::find(agents, field_of(fdinfo, "drm-pdev").value_or(""),
                                             &Agent::pci_address);
        const uint64_t bytes = resident_vram(fdinfo).value_or(0);
        if (agent == agents.end() || bytes == 0) continue;
        // Duplicated descriptors are one client.
        if (clients.emplace(agent->id, field_of(fdinfo, "drm-client-id").value_or("")).second) {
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
