#include "profile/run/process_details.h"

#include <algorithm>

namespace numatop {
namespace {

// Machine-wide, only a process that a finding may name has its pages looked at, and seldom.
constexpr Time kSuspectPlacementMaxAge = std::chrono::seconds(20);
constexpr size_t kMaxPlacedGpuUsers = 16;

bool is_suspect(const Snapshot& snapshot, const Process& process) {
    constexpr uint64_t kFewestRemoteSamples = 30;
    if (!snapshot.has_remote()) return false;
    return !process.gpus.empty() || (process.counts.remote >= kFewestRemoteSamples &&
                                     process.counts.remote * 6 >= process.counts.local);
}

}  // namespace

void ProcessDetails::add_residency(Snapshot& snapshot, bool only_suspects, const Focus& focus) {
    std::vector<Process*> chosen;
    for (Process& process : snapshot.processes) {
        if (process.exited || process.key == focus.process) continue;
        if (!only_suspects || is_suspect(snapshot, process)) chosen.push_back(&process);
    }
    std::ranges::stable_sort(chosen, ranks_before, &Process::counts);
    // A process that feeds a GPU may have few samples, and yet its pages are all the evidence.
    size_t gpu_users = 0, others = 0;
    for (Process* process : chosen) {
        if (process->gpus.empty() ? ++others > kMostPlaced : ++gpu_users > kMaxPlacedGpuUsers)
            continue;
        placements_.describe(*process, only_suspects ? kSuspectPlacementMaxAge : Time{});
    }
    placements_.forget_unused();
}

// Finding out takes a reading of its mappings, which for a very long one needs a reason.
bool ProcessDetails::may_have_gpu_code(const Process& process) const {
    constexpr size_t kMostMappings = 4096;
    const TrackedProcess* tracked = processes_.find(process.key);
    return tracked != nullptr &&
           (!process.gpus.empty() || tracked->last_reading_length <= kMostMappings);
}

void ProcessDetails::add_code_objects(Snapshot& snapshot, const std::vector<ProcessId>& named,
                                      bool is_last) {
    constexpr size_t kKernelsInEveryInterval = 4096;
    auto earlier = std::exchange(code_objects_, {});
    for (Process& process : snapshot.processes) {
        const bool is_named = std::ranges::count(named, process.key.pid) > 0;
        if (process.exited || (process.gpus.empty() && !is_named)) continue;
        if (!may_have_gpu_code(process)) continue;
        code_objects_.insert(earlier.extract(process.key));
        process.code_objects = code_objects_[process.key].refresh(
            root_, process.key.pid, is_last ? SIZE_MAX : kKernelsInEveryInterval);
    }
}

void ProcessDetails::add_focus(Process& process) {
    placements_.describe(process, Time{});
    std::erase_if(code_objects_, [&](const auto& entry) { return entry.first != process.key; });
    if (may_have_gpu_code(process)) {
        process.code_objects = code_objects_[process.key].refresh(root_, process.key.pid);
    }
}

}  // namespace numatop
