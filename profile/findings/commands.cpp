#include "profile/findings/commands.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/base/safe_text.h"
#include "common/base/text.h"

namespace numatop::findings {
namespace {

std::string for_each_pid(std::span<const Process* const> processes, std::string_view before,
                         std::string_view after) {
    std::vector<int32_t> pids;
    for (const Process* process : processes) pids.push_back(raw(process->key.pid));
    if (pids.size() == 1) return fmt::format("{} {}{}", before, pids.front(), after);
    std::ranges::sort(pids);
    return fmt::format("for pid in {}; do {} $pid{}; done", fmt::join(pids, " "), before, after);
}

}  // namespace

std::string pin_processes(std::span<const Process* const> processes,
                          const std::vector<CpuId>& cpus) {
    return for_each_pid(processes, "taskset -acp " + format_id_list(cpus), "");
}

std::string pin_thread(ThreadId thread, const std::vector<CpuId>& cpus) {
    return fmt::format("taskset -cp {} {}", format_id_list(cpus), raw(thread));
}

std::string migrate_pages(std::span<const Process* const> processes,
                          const std::vector<NodeId>& from, NodeId to) {
    const bool any = std::ranges::count(from, kNoNode) > 0;
    return for_each_pid(processes, "migratepages",
                        fmt::format(" {} {}", any ? "all" : format_id_list(from), raw(to)));
}

std::string start_on_node(const Process& process, NodeId node) {
    if (!process.executable.starts_with('/') || process.executable.ends_with(" (deleted)")) {
        return {};
    }
    return fmt::format("numactl --cpunodebind={0} --preferred={0} {1}", raw(node),
                       shell_word(process.executable));
}

std::string in_turn(std::vector<std::string> commands) {
    std::erase(commands, "");
    return fmt::to_string(fmt::join(commands, " && "));
}

}  // namespace numatop::findings
