#pragma once

#include <memory>
#include <vector>

#include "profile/engine/node_table.h"
#include "profile/engine/tracked_process.h"
#include "profile/snapshot/tally_adder.h"
#include "profile/timer/cache/working_sets.h"

namespace numatop {

// Samples with a data address wait here twice: briefly for their page's node, which is asked for
// in batches, and then for enough company to tell cached data from memory traffic.
class AccessQueue {
public:
    struct Access {
        TrackedProcess* process = nullptr;
        ThreadId tid{};
        SampleRole role{};
        uint32_t latency = 0;
        VirtualAddress address{};
        double weight = 0;
        TallyKey key;
        bool may_map_old_page = false;  // a fault in an object that others may have filled
    };

    AccessQueue(const os::Topology& topology, bool live);

    const NodeTable& nodes() const { return nodes_; }
    void set_topology(const os::Topology& topology) { nodes_ = NodeTable(topology); }

    // The process must have an activity, and stay until the next settle().
    void add(const Access& access, const MemoryUse& touch);
    void add_fault(const Access& fault) { faults_.push_back(fault); }

    // Call soon after each batch: pages move, and processes exit.
    void look_up_pages();

    // Gives every waiting access its verdict. Afterwards all samples are in their tallies.
    void settle();

    // Tallies a sample that has no data address.
    void tally_without_address(Access access);

    // Tallies a sample under its key as it stands.
    void tally(Access& access);

    // Why pages could not be looked up, if that is for lack of permission.
    bool is_refused() const { return is_refused_; }

private:
    void look_up(std::span<Access> accesses);
    void look_up_in(TrackedProcess& process, std::span<Access* const> accesses);
    void judge_by_hardware(TallyKey& key) const;

    NodeTable nodes_;
    WorkingSets working_sets_;
    TallyAdder adder_;
    bool live_;
    bool needs_cache_model_ = false;  // hardware says by itself where a load was served
    std::vector<Access> accesses_;
    std::vector<MemoryUse> touches_;  // beside accesses_
    size_t looked_up_ = 0;
    std::vector<Access> faults_;
    bool is_refused_ = false;
};

}  // namespace numatop
