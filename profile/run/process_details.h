#pragma once

#include <map>

#include "amd/gpu/loaded_objects.h"
#include "profile/engine/process_table.h"
#include "profile/feed.h"
#include "profile/run/placement.h"

namespace numatop {

// What is too costly to read of every process, for the few that a snapshot needs it of.
class ProcessDetails {
public:
    ProcessDetails(const os::Root& root, const ProcessTable& processes)
        : root_(root), processes_(processes), placements_(root) {}

    static constexpr size_t kMostPlaced = 6;

    // Where pages are, for the processes that a finding may name or, without `only_suspects`, for
    // the busiest. The one in focus is left to add_focus().
    void add_residency(Snapshot& snapshot, bool only_suspects, const Focus& focus);
    // A recording cannot go back to the process when its GPU windows are opened.
    void add_code_objects(Snapshot& snapshot, const std::vector<ProcessId>& named, bool is_last);
    void add_focus(Process& process);

private:
    bool may_have_gpu_code(const Process& process) const;

    os::Root root_;
    const ProcessTable& processes_;
    PlacementReader placements_;
    std::map<ProcessKey, gpu::LoadedSummaries> code_objects_;
};

}  // namespace numatop
