#include "profile/findings/wording/phrases.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/base/path_name.h"
#include "common/base/text.h"
#include "profile/findings/diagnose/nodes.h"
#include "profile/snapshot/call_site.h"
#include "profile/snapshot/function_name.h"
#include "profile/snapshot/objects.h"

namespace numatop::findings {
namespace {

std::string name_frame(const Code& code, FrameId id) {
    const Frame& frame = code[id];
    std::string name(without_parameters(code[frame.function].name));
    if (frame.source.empty() || frame.source.back().file.empty()) return name;
    const sym::SourceFrame& source = frame.source.back();
    if (source.line == 0) return fmt::format("{} ({})", name, base_name(source.file));
    return fmt::format("{} ({}:{})", name, base_name(source.file), source.line);
}

bool is_system_code(const Code& code, FrameId id) {
    const std::string_view file = base_name(code[code[code[id].function].module].path);
    return file.starts_with('[') || file.starts_with("libc.so") || file.starts_with("libc-") ||
           file.starts_with("ld-") || file.starts_with("libstdc++") || file == "libjvm.so" ||
           file == "libjli.so";
}

// What only starts a program or a thread, or passes a call on.
bool is_runtime_code(const Code& code, FrameId id) {
    constexpr std::string_view kNames[] = {"_start",
                                           "start_thread",
                                           "clone",
                                           "clone3",
                                           "__clone",
                                           "__clone3",
                                           "execute_native_thread_routine",
                                           "gomp_thread_start",
                                           "GOMP_parallel",
                                           "runtime.goexit",
                                           "runtime.main"};
    constexpr std::string_view kPrefixes[] = {"__libc_start_",
                                              "__kmp",
                                              "std::__invoke",
                                              "std::thread::",
                                              "std::jthread::",
                                              "std::_Function_handler",
                                              "std::function<",
                                              "std::__1::__thread_proxy",
                                              "std::rt::",
                                              "std::sys",
                                              "core::ops::function::",
                                              "runtime.goexit."};
    std::string_view name = code[code[id].function].name;
    if (std::ranges::count(kNames, name) > 0) return true;
    if (name.starts_with("void ")) name.remove_prefix(5);
    return std::ranges::any_of(kPrefixes,
                               [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool is_own_code(const Code& code, FrameId id) {
    return !is_system_code(code, id) && !is_runtime_code(code, id);
}

}  // namespace

std::string percent(double share) {
    return fmt::format("{:.0f}%", 100 * share);
}

std::string name_nodes(const std::vector<NodeId>& nodes) {
    if (std::ranges::count(nodes, kNoNode) > 0) return "another node";
    return fmt::format("{} {}", nodes.size() == 1 ? "node" : "nodes", format_id_list(nodes));
}

std::string name_processes(const Snapshot& snapshot, std::span<const Process* const> processes) {
    const Process& first = *processes.front();
    auto name = fmt::format("{} ({})", first.comm, raw(first.key.pid));
    size_t count = 0;
    for (const Process* process : processes) count += std::max(process->grouped, 1U);
    if (count == 1) return name;
    if (const auto service = common_service(snapshot, processes)) {
        return fmt::format("{} processes of {}", count, snapshot.cgroups[*service].name);
    }
    if (std::ranges::all_of(processes,
                            [&](auto* process) { return process->comm == first.comm; })) {
        return fmt::format("{} processes of {}", count, first.comm);
    }
    return fmt::format("{} and {} more {}", name, count - 1, count == 2 ? "process" : "processes");
}

std::string name_region(const Region& region) {
    if (region.object && !region.object->site.empty()) {
        if (region.object->named_by == Naming::allocation_site)
            return (region.object->may_be_reused ? "the memory " : "the memory allocated at ") +
                   region.name;
        return (has_blocks(region) ? "" : "the memory ") + name_with_site(region);
    }
    if (has_blocks(region))
        return fmt::format("{} ({})", region.name, format_size(region.object->bytes));
    if (region.range.size() == 0) return region.name;  // it is read, not mapped
    return fmt::format("{} ({})", region.name, format_size(region.range.size()));
}

std::string name_chain(const Code& code, StackId stack) {
    constexpr size_t kMostFrames = 8;
    const auto frames = code.frames_of(stack);
    std::vector<std::string> names;
    for (size_t index = 0; index < frames.size() && names.size() <= kMostFrames; ++index) {
        // Of the system's code, what the program called tells as much as all that lies below it.
        const bool is_called = index + 1 < frames.size() && is_own_code(code, frames[index + 1]);
        const bool tells = is_own_code(code, frames[index]) ||
                           (is_called && !is_runtime_code(code, frames[index]));
        if (index == 0 || tells)
            names.push_back(names.size() < kMostFrames ? name_frame(code, frames[index]) : "...");
    }
    return fmt::to_string(fmt::join(names, " < "));
}

std::string name_own_function(const Code& code, StackId stack) {
    // It has the loop itself, where that was inlined.
    if (const auto call = own_call(code, stack); call && call->has_line)
        return fmt::format("{} ({})", call->function, call->place);
    const auto frames = code.frames_of(stack);
    const auto own =
        std::ranges::find_if(frames, [&](FrameId id) { return is_own_code(code, id); });
    return own == frames.end() ? "" : name_frame(code, *own);
}

std::optional<uint32_t> common_service(const Snapshot& snapshot,
                                       std::span<const Process* const> processes) {
    const auto service = service_of(snapshot, *processes.front());
    const bool is_common = std::ranges::all_of(
        processes, [&](const Process* process) { return process->cgroup == service; });
    return is_common ? service : std::nullopt;
}

}  // namespace numatop::findings
