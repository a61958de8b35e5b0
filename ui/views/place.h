#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "profile/feed.h"
#include "ui/views/sums.h"

namespace numatop::ui {

// The numbers are those of Intel's windows.
enum class Window : uint8_t {
    processes,        // 1
    per_instruction,  // 2
    process,          // 3 and 5
    threads,          // 4
    regions,          // 6
    memory_nodes,     // 7
    region,           // 8
    chains,           // 9 and 10
    nodes,            // 11
    node,             // 12
    cache,            // 13
    bandwidth,        // 14
    matrix,
    levels,
    first_touch,
    functions,
    chain,
    tree,
    listing,
    findings,
    cgroups,
    shared,
    devices,
    gpus,
    gpu_processes,
    code_objects,
    kernels,
    stalls,
    status,
    fields,
    layout,
    objects,
};

// Two types of one name are most likely not of one size.
struct TypeName {
    std::string name;
    uint64_t size = 0;
    bool operator==(const TypeName&) const = default;
};

// What a window or a row is about, in terms that last from one snapshot to the next.
struct Subject {
    std::optional<ProcessKey> process;
    std::optional<ThreadId> thread;
    std::optional<uint64_t> region;  // its serial, or an object's
    std::optional<Focus::FunctionName> function;
    std::optional<uint64_t> chain;  // its identity
    std::optional<NodeId> node;
    std::optional<std::string> cgroup;  // its path
    std::optional<Backing> backing;
    std::optional<gpu::AgentId> agent;
    std::optional<std::string> code_object;  // its URI
    std::optional<TypeName> type;
    bool is_rest_of_region = false;  // only what lies in none of its objects
    bool operator==(const Subject&) const = default;
};

struct Place {
    Window window = Window::processes;
    Subject subject;
    std::optional<Ranking> ranking;  // by default remote samples or, where there can be none, all
    bool operator==(const Place&) const = default;
};

}  // namespace numatop::ui
