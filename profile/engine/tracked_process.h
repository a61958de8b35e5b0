#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/os/cgroup.h"
#include "profile/engine/activity.h"
#include "profile/engine/first_touches.h"
#include "profile/engine/held_sample.h"
#include "profile/engine/tracked_objects.h"

namespace numatop {

struct TrackedThread {
    std::string comm;
    NodeId last_node = kNoNode;
    bool exited = false;
    std::optional<ThreadIndex> index;  // in this interval's activity
    VirtualAddress stack_pointer{};    // in its last sample; tells which region is its stack
    std::optional<double> scanned_cpu_seconds;
};

// What /proc says of a process, which changes seldom and is read seldom.
struct ProcessFacts {
    ProcessKey read_from;  // an ancestor, for a process that was gone too soon
    Time read_at{};
    std::string executable;
    std::optional<os::Cgroup> cgroup;
    std::vector<CpuId> allowed_cpus;
    std::vector<NodeId> allowed_nodes;
};

// A page's node at a moment. With none, the page was being faulted in then.
struct RecentPage {
    Time time{};
    NodeId node = kNoNode;
};

// One program under one pid.
struct TrackedProcess {
    ProcessKey key;
    std::string comm;
    ProcessId parent{};
    std::optional<uint64_t> start_ticks;
    std::optional<uint32_t> thread_count;
    bool threads_are_known = false;  // we saw it start, so `threads` is all of them
    bool awaits_exec = false;        // COMMAND, while it is still a copy of numatop
    bool leader_exited = false;
    Time started_at{};             // 0 if that was before we attached
    std::optional<Time> ended_at;  // by exit or exec
    Time last_sampled_at{};

    absl::flat_hash_map<ThreadId, TrackedThread> threads;
    std::unique_ptr<MappingTracker> mappings;  // null until they are needed, and after its end
    std::optional<MapsReading> reading;        // until the records have reached it
    std::vector<HeldSample> held;              // until the first reading takes effect
    Time maps_read_at{};
    size_t last_reading_length = 0;
    bool maps_are_urgent = false;
    Time complete_since{};  // its mappings owe nothing to records before this
    absl::flat_hash_map<VirtualAddress, RecentPage> recent_pages;

    FirstTouches first_touches;
    TrackedObjects objects;
    std::set<VirtualAddress> touched_shared_memory;  // the starts of large regions
    std::shared_ptr<const ProcessFacts> facts;
    std::optional<double> scanned_cpu_seconds;

    std::unique_ptr<Activity> activity;  // null until something happens in this interval

    Time age_of(const MappedRegion& region, Time time) const {
        return time - std::max(region.since, started_at);
    }

    Activity& active() {
        if (!activity) activity = std::make_unique<Activity>();
        return *activity;
    }
};

}  // namespace numatop
