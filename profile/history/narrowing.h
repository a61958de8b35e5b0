#pragma once

#include <string>
#include <vector>

#include "common/base/time_text.h"
#include "profile/snapshot/snapshot.h"

namespace numatop {

// The part of a file's time that was asked for.
struct TimeChoice {
    std::optional<TimeMark> from, to;
    std::optional<Time> length;  // in place of `to`

    bool is_all() const { return !from && !to && !length; }

    // An end that was left open lies beyond the run. It fails if nothing of the run is in it.
    Result<Period> within(Period run) const;
};

// The processes that were asked for: those that pass every test that is set.
struct ProcessChoice {
    std::vector<ProcessId> pids;  // or the ids of their threads
    std::string cgroup;           // a path, or the name that is shown for it; with those below it
    std::string comm;

    bool is_all() const { return pids.empty() && cgroup.empty() && comm.empty(); }

    // Drops the others. Findings must be drawn afterwards.
    void apply(Snapshot& interval) const;
};

}  // namespace numatop
