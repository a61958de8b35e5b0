#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <tuple>
#include <vector>

#include "common/base/row_index.h"
#include "profile/snapshot/process.h"
#include "profile/snapshot/region_positions.h"

namespace numatop {

// What one process did in the interval under way. Its stacks are ids in the engine's StackTable.
struct Activity {
    using WriterKey = std::tuple<VirtualAddress, RegionIndex, ThreadIndex, NodeId, StackId>;

    CpuTime cpu;
    std::vector<Thread> threads;
    std::vector<Region> regions;
    RegionPositions region_positions;
    std::vector<Tally> tallies;
    RowIndex tally_index;
    // By the CPU's node. Most regions are used from few nodes.
    absl::flat_hash_map<std::pair<RegionIndex, NodeId>, std::array<uint32_t, kStripSlices>>
        slice_samples;
    absl::flat_hash_map<WriterKey, TallySums> shared_line_writes;

    template <typename Describe>
    RegionIndex list_region(uint64_t serial, AddressRange range, Describe describe) {
        return region_positions.find_or_add(serial, range, regions, describe);
    }
};

}  // namespace numatop
