#include "profile/findings/wording/phrases.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/base/path_name.h"
#include "common/base/text.h"
#include "profile/findings/diagnose/nodes.h"
#include "profile/snapshot/function_name.h"

namespace numatop::findings {
namespace {

std::string name_frame(const Code& code, FrameId id) {
    const Frame& frame = code[id];
    std::string name(without_parameters(code[frame.function].name));
    if (frame.source.empty() || frame.source.back().file.empty()) return name;
    const sym::SourceFrame& source = frame.source.back();
    return fmt::format("{} ({}:{})", name, base_name(source.file), source.line);
}

bool is_system_code(const Code& code, FrameId id) {
    const std::string_view file = base_name(code[code[code[id].function].module].path);
    return file.starts_with('[') || file.starts_with("libc.so") || file.starts_with("libc-") ||
           file.starts_with("ld-") || file.starts_with("libstdc++");
}

}  // namespace

std::string percent(double share) {
    return fmt::format("{:.0f}%", 100 * share);
}

std::string explain_cost(double cost, double seconds, std::string_view what) {
    return fmt::format("the cost is {:.2f} s of {}, times {:.1f} for the distance", seconds, what,
                       seconds > 0 ? cost / seconds : 1);
}

std::string name_nodes(const std::vector<NodeId>& nodes) {
    if (std::ranges::count(nodes, kNoNode) > 0) return "another node";
    return fmt::format("{} {}", nodes.size() == 1 ? "node" : "nodes", format_id_list(nodes));
}

std::string name_processes(const Snapshot& snapshot, std::span<const Process* const> processes) {
    const Process& first = *processes.front();
    auto name = fmt::format("{} ({})", first.comm, raw(first.key.pid));
    if (processes.size() == 1) return name;
    if (const auto service = common_service(snapshot, processes)) {
        return fmt::format("{} processes of {}", processes.size(), snapshot.cgroups[*service].name);
    }
    return fmt::format("{} and {} more {}", name, processes.size() - 1,
                       processes.size() == 2 ? "process" : "processes");
}

std::string name_region(const Region& region) {
    return fmt::format("{} ({})", region.name, format_size(region.range.size()));
}

std::string name_chain(const Code& code, StackId stack) {
    constexpr size_t kMostFrames = 8;
    const auto frames = code.frames_of(stack);
    std::vector<std::string> names;
    for (const FrameId id : frames.first(std::min(frames.size(), kMostFrames))) {
        names.push_back(name_frame(code, id));
    }
    if (frames.size() > kMostFrames) names.emplace_back("...");
    return fmt::to_string(fmt::join(names, " < "));
}

std::string name_own_function(const Code& code, StackId stack) {
    const auto frames = code.frames_of(stack);
    const auto own =
        std::ranges::find_if(frames, [&](FrameId id) { return !is_system_code(code, id); });
    return name_frame(code, own == frames.end() ? frames.front() : *own);
}

std::optional<uint32_t> common_service(const Snapshot& snapshot,
                                       std::span<const Process* const> processes) {
    const auto service = service_of(snapshot, *processes.front());
    const bool is_common = std::ranges::all_of(
        processes, [&](const Process* process) { return process->cgroup == service; });
    return is_common ? service : std::nullopt;
}

}  // namespace numatop::findings
