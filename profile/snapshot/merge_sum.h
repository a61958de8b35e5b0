#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <tuple>
#include <vector>

#include "profile/snapshot/merge.h"
#include "profile/snapshot/merge_code.h"
#include "profile/snapshot/region_positions.h"
#include "profile/snapshot/tally_adder.h"

namespace numatop {

// The plain sum of snapshots, without a bound. Rows of the same identity become one, even within
// one snapshot, and code that nothing refers to is left behind.
class SnapshotSum {
public:
    SnapshotSum() = default;
    SnapshotSum(const SnapshotSum&) = delete;
    SnapshotSum& operator=(const SnapshotSum&) = delete;

    void add(Snapshot interval);
    RowCounts rows() const;

    // Nothing may be added afterwards.
    Snapshot take();

private:
    // Where each row of a process is.
    struct Positions {
        absl::flat_hash_map<ThreadId, uint32_t> threads;
        RegionPositions regions;
        absl::flat_hash_map<RegionIndex, AddressRange> strip_ranges;
        absl::flat_hash_set<RegionIndex> resized;
        absl::flat_hash_map<uint64_t, uint32_t> objects;
        RowIndex tallies;
        absl::flat_hash_map<std::pair<VirtualAddress, RegionIndex>, uint32_t> lines;
        absl::flat_hash_map<std::tuple<uint32_t, ThreadId, NodeId, StackId>, uint32_t> writers;
    };

    void add_measurement(Measurement later, double later_share);
    void add_process(Process later);
    RegionIndex add_region(Process& process, Positions& positions, Region later);
    ObjectIndex add_object(Process& process, Positions& positions, Region later);
    void add_line(Process& process, Positions& positions, const SharedLine& later);

    Snapshot sum_;
    bool empty_ = true;
    RowCounts rows_;
    CodeMerger code_{sum_.code};
    TallyAdder adder_;
    absl::flat_hash_map<std::pair<ProcessId, uint32_t>, uint32_t> processes_;
    std::vector<Positions> positions_;  // beside sum_.processes
    absl::flat_hash_map<std::string, uint32_t> cgroups_, stall_reasons_;
    // By the indexes of the interval being added.
    std::vector<uint32_t> cgroup_of_, stall_of_;
};

}  // namespace numatop
