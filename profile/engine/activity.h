#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <tuple>
#include <vector>

#include "common/base/row_index.h"
#include "profile/snapshot/process.h"

namespace numatop {

// What one process did in the interval under way. Its stacks are ids in the engine's StackTable.
struct Activity {
    using WriterKey = std::tuple<VirtualAddress, RegionIndex, ThreadIndex, NodeId, StackId>;

    CpuTime cpu;
    std::vector<Thread> threads;
    std::vector<Region> regions;
    absl::flat_hash_map<uint64_t, RegionIndex> regions_by_serial;
    std::vector<Tally> tallies;
    RowIndex tally_index;
    // By the CPU's node. Most regions are used from few nodes.
    absl::flat_hash_map<std::pair<RegionIndex, NodeId>, std::array<uint32_t, kStripSlices>>
        slice_samples;
    absl::flat_hash_map<WriterKey, TallySums> shared_line_writes;

    // `describe` is called only for a region that is not listed yet.
    template <typename Describe>
    RegionIndex list_region(uint64_t serial, Describe describe) {
        const auto [it, is_new] =
            regions_by_serial.try_emplace(serial, static_cast<RegionIndex>(regions.size()));
        if (is_new) regions.push_back(describe());
        return it->second;
    }
};

// Smaller regions have no strip.
constexpr uint64_t kMinStripBytes = uint64_t{4} << 20;

inline uint8_t slice_of(AddressRange range, VirtualAddress address) {
    return (address - range.start) / ((range.size() + kStripSlices - 1) / kStripSlices);
}

}  // namespace numatop
