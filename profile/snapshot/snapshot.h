#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/os/cgroup.h"
#include "profile/snapshot/code.h"
#include "profile/snapshot/finding.h"
#include "profile/snapshot/machine.h"
#include "profile/snapshot/measurement.h"
#include "profile/snapshot/process.h"

namespace numatop {

// All that is known of one interval, or of several merged. It is plain data, and refers to
// nothing outside itself. Names in it are untrusted bytes.
struct Snapshot {
    Time start{}, duration{};
    std::optional<Time> unix_start;
    Measurement measurement;
    Quality quality;
    Machine machine;
    Code code;
    std::vector<Process> processes;  // in no order; live, idle ones too
    std::vector<os::Cgroup> cgroups;
    std::vector<std::string> stall_reasons;
    std::vector<Finding> findings;          // costliest first
    std::vector<sym::LateName> late_names;  // for frames of earlier intervals

    // With one visible node nothing can be remote, so there is no share to show.
    bool has_remote() const { return machine.topology.nodes.size() > 1; }
    std::optional<Share> remote_share(const Counts& counts) const {
        return has_remote() ? counts.remote_share() : std::nullopt;
    }

    const Process* find(ProcessKey key) const {
        const auto it = std::ranges::find(processes, key, &Process::key);
        return it == processes.end() ? nullptr : &*it;
    }

    bool operator==(const Snapshot&) const = default;
};

}  // namespace numatop
