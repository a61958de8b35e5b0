#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "profile/snapshot/process.h"

namespace numatop {

// Where each region is in a process's list. A buffer that is freed and mapped again in its place,
// as allocators do all the time, stays one row.
class RegionPositions {
public:
    // `describe` is called only for a region that is new, or has grown.
    template <typename Describe>
    RegionIndex find_or_add(uint64_t serial, AddressRange range, std::vector<Region>& regions,
                            Describe describe) {
        auto& [index, last_seen] = by_serial_[serial];
        if (index == kNoRegion || regions[raw(index)].range != range) {
            index = place(describe(), index, regions);
        }
        last_seen = ++sightings_;
        return index;
    }

    // An area that the kernel has joined or split has been seen with several bounds. A row that
    // later ones of its name mostly cover goes into the one that it overlaps most. Nothing may be
    // added afterwards. The `needless` rows, to which nothing may refer, are dropped.
    void join_overlapping(Process& process, const std::vector<bool>& needless = {}) const;

private:
    RegionIndex place(Region region, RegionIndex own_row, std::vector<Region>& regions) {
        RegionIndex& index =
            by_range_.try_emplace({region.range.start, region.range.end}, kNoRegion).first->second;
        Region* twin = index != kNoRegion ? &regions[raw(index)] : nullptr;
        if (twin != nullptr && twin->range == region.range && twin->name == region.name &&
            twin->backing == region.backing) {
            twin->serial = region.serial;
            return index;
        }
        if (own_row != kNoRegion) {
            regions[raw(own_row)].range = region.range;
            regions[raw(own_row)].offset = region.offset;
            return index = own_row;
        }
        regions.push_back(std::move(region));
        return index = static_cast<RegionIndex>(regions.size() - 1);
    }

    struct Sighting {
        RegionIndex row = kNoRegion;
        uint32_t turn = 0;
    };

    absl::flat_hash_map<uint64_t, Sighting> by_serial_;
    absl::flat_hash_map<std::pair<VirtualAddress, VirtualAddress>, RegionIndex> by_range_;
    uint32_t sightings_ = 0;
};

}  // namespace numatop
