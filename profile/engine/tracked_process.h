#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/os/cgroup.h"
#include "profile/engine/activity.h"
#include "profile/engine/first_touches.h"
#include "profile/engine/held_sample.h"
#include "profile/engine/region_map.h"
#include "sym/address_space.h"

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

// The mappings of a process that is or may yet be sampled.
struct ProcessMemory {
    // /proc/PID/maps as read at `time`. Records run behind the clock, so it waits for them.
    struct Listing {
        Time time{};
        std::vector<os::MemoryMapping> mappings;
    };

    sym::AddressSpace space;
    RegionMap regions;
    uint64_t code_epoch = 0;  // changes with the code mappings, and is unique among processes
    bool known = false;       // else only what was mapped since we attached is known
    bool missed_records = false;

    std::vector<os::MemoryMapping> deferred;  // see ProcessTable::defer_mapping()
    std::optional<Listing> listing;
    std::vector<HeldSample> held;  // until the first listing is due
    Time listed_at{};
    uint32_t samples_since_listing = 0;
    uint32_t samples_between_listings = 0;

    absl::flat_hash_map<VirtualAddress, uint64_t> variable_serials;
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
    std::optional<Time> ended_at;  // by exit or exec

    absl::flat_hash_map<ThreadId, TrackedThread> threads;
    std::unique_ptr<ProcessMemory> memory;
    FirstTouches first_touches;
    absl::flat_hash_set<VirtualAddress> touched_shared_memory;  // the starts of large regions
    std::shared_ptr<const ProcessFacts> facts;
    std::optional<double> scanned_cpu_seconds;

    std::unique_ptr<Activity> activity;  // null until something happens in this interval

    Activity& active() {
        if (!activity) activity = std::make_unique<Activity>();
        return *activity;
    }
};

}  // namespace numatop
