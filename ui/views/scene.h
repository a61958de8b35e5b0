#pragma once

#include <optional>
#include <string>

#include "ui/views/table.h"

namespace numatop::ui {

// A place, as found in one snapshot. A view is a function from a scene to a table, and may count
// on the parts that its window needs (windows.cpp).
struct Scene {
    const Snapshot& snapshot;
    Subject subject;
    Ranking ranking = Ranking::remote;
    const Process* process = nullptr;
    const Thread* thread = nullptr;
    const Region* region = nullptr;  // or an object
    std::optional<FunctionId> function;
    std::optional<TypeId> type;
    TallyFilter filter;  // the thread and the region

    const Measurement& measurement() const { return snapshot.measurement; }
    const os::Topology& topology() const { return snapshot.machine.topology; }

    bool has_samples() const { return measurement().source != Source::none; }
    bool has_addresses() const { return has_samples() && measurement().source != Source::gpu; }
    bool has_shares() const { return has_addresses() && snapshot.has_remote(); }

    // The function's disassembly; null until it has been read.
    const Listing* listing() const;

    // "Memory areas (pid 7, 5.0 s)"
    std::string titled(std::string_view what) const;

    // Pieces of Intel's titles: "interval: 5.0s"; "process" or "thread"; "pid: 7" or "lwpid: 8".
    std::string interval() const;
    std::string_view noun() const { return thread != nullptr ? "thread" : "process"; }
    std::string task_id() const;
};

// The error says which part of the subject this snapshot does not hold.
// A caller that holds the subject's process saves the search for it.
Result<Scene> find_scene(const Snapshot& snapshot, const Place& place,
                         const Process* process = nullptr);

// A program's row has the number of its processes, as "37x".
std::string pid_text(const Process& process);
Cell pid_cell(const Process& process);

Focus::FunctionName function_name(const Code& code, FunctionId function);

// process_views.cpp
Table processes_view(const Scene& scene);
Table per_instruction_view(const Scene& scene);
Table process_view(const Scene& scene);
Table threads_view(const Scene& scene);
Table cache_view(const Scene& scene);
Table bandwidth_view(const Scene& scene);
Table cgroups_view(const Scene& scene);

// memory_views.cpp
Table regions_view(const Scene& scene);
Table region_view(const Scene& scene);
Table memory_nodes_view(const Scene& scene);
Table levels_view(const Scene& scene);
Table first_touch_view(const Scene& scene);
Table shared_view(const Scene& scene);

// object_views.cpp
Table objects_view(const Scene& scene);

// code_views.cpp
Table chains_view(const Scene& scene);
Table chain_view(const Scene& scene);
Table functions_view(const Scene& scene);
Table tree_view(const Scene& scene);
Table listing_view(const Scene& scene);

// field_views.cpp
Table fields_view(const Scene& scene);
Table layout_view(const Scene& scene);

// machine_views.cpp
Table nodes_view(const Scene& scene);
Table node_view(const Scene& scene);
Table matrix_view(const Scene& scene);
Table devices_view(const Scene& scene);
Table findings_view(const Scene& scene);
Table status_view(const Scene& scene);

// gpu_views.cpp
Table gpus_view(const Scene& scene);
Table gpu_processes_view(const Scene& scene);
Table code_objects_view(const Scene& scene);
Table kernels_view(const Scene& scene);
Table stalls_view(const Scene& scene);

}  // namespace numatop::ui
