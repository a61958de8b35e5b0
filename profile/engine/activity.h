#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>
#include <tuple>
#include <vector>

#include "common/base/row_index.h"
#include "profile/engine/access.h"
#include "profile/engine/mapping_tracker.h"
#include "profile/snapshot/process.h"
#include "profile/snapshot/region_positions.h"

namespace numatop {

// What one process did in the interval under way. Its stacks are ids in the engine's StackTable.
struct Activity {
    using WriterKey = std::tuple<VirtualAddress, RegionIndex, ThreadIndex, NodeId, StackId>;
    struct LineWrites {
        bool has_stores = false;
        TallySums sums;
        uint64_t offsets = 0;  // as in SharedLine::Writer
    };

    CpuTime cpu;
    std::vector<Thread> threads;
    std::vector<Region> regions;
    RegionPositions region_positions;
    std::vector<Region> objects;
    absl::flat_hash_map<uint64_t, ObjectIndex> object_positions;  // by serial
    std::vector<Tally> tallies;
    RowIndex tally_index;
    // By the CPU's node. Most regions are used from few nodes.
    absl::flat_hash_map<std::pair<RegionIndex, NodeId>, std::array<uint32_t, kStripSlices>>
        slice_samples;
    absl::flat_hash_map<WriterKey, LineWrites> shared_line_writes;

    // Where something else was mapped, and how many regions had been listed by then.
    RangeMap<size_t> replaced;

    // Both oldest first.
    std::deque<PageQuery> queries;
    std::deque<Access*> unconfirmed;  // since the last reading of its maps
    bool is_asking = false;           // the PageFinder has it on its list

    RegionIndex list_region(const MappingTracker::Entry& entry) {
        return region_positions.find_or_add(entry.value->serial_of(entry.range), entry.range,
                                            regions,
                                            [&] { return entry.value->describe(entry.range); });
    }
};

}  // namespace numatop
