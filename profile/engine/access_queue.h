#pragma once

#include <vector>

#include "common/base/stable_queue.h"
#include "profile/engine/node_table.h"
#include "profile/engine/origin_check.h"
#include "profile/engine/tracked_process.h"
#include "profile/snapshot/tally_adder.h"
#include "profile/timer/cache/working_sets.h"

namespace numatop {

// Samples with a data address wait here for their page's node, for a reading of the maps, and for
// enough company to tell cached data from memory traffic. Then they get their verdict.
class AccessQueue {
public:
    AccessQueue(const os::Topology& topology, const NodeTable& nodes)
        : nodes_(nodes), working_sets_(topology) {}

    // The process must have an activity. Both stay where they are until the access is settled.
    Access& add(const Access& access) { return accesses_.push_back(access); }
    bool is_long() const { return accesses_.size() >= 65'536; }

    // Tallies the accesses before the first that awaits its page.
    void settle();

    // Tallies a sample that has no data address.
    void tally_without_address(Access& access);
    // Tallies a sample under its key as it stands.
    void tally(Access& access);

    std::optional<double> disagreement() const { return origins_.disagreement(); }

private:
    void conclude(Access& access, const MemoryUse& use);
    void judge(Access& access, bool is_cached) const;
    void judge_by_hardware(Access& access) const;
    // Nothing, unless it is a load from DRAM and its page's node is known.
    std::optional<bool> page_agrees(const TallyKey& key) const;
    void check_origin(const Access& access);

    const NodeTable& nodes_;
    WorkingSets working_sets_;
    TallyAdder adder_;
    OriginCheck origins_;
    bool needs_cache_model_ = false;  // hardware says by itself where a load was served
    StableQueue<Access> accesses_;
    std::vector<MemoryUse> uses_;  // of those being settled
};

}  // namespace numatop
