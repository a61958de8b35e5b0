#include "profile/snapshot/region_positions.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "common/base/range_map.h"
#include "profile/snapshot/objects.h"

namespace numatop {

void RegionPositions::join_overlapping(Process& process, const std::vector<bool>& needless) const {
    std::vector<Region>& regions = process.regions;
    std::vector<uint32_t> last_seen(regions.size());
    for (const auto& [serial, seen] : by_serial_) {
        last_seen[raw(seen.row)] = std::max(last_seen[raw(seen.row)], seen.turn);
    }
    std::vector<uint32_t> latest_first(regions.size());
    std::iota(latest_first.begin(), latest_first.end(), 0);
    std::ranges::sort(latest_first, std::greater{}, [&](uint32_t row) { return last_seen[row]; });

    std::vector<uint32_t> heir(regions.size(), UINT32_MAX);
    std::map<std::pair<std::string_view, std::optional<Backing>>, RangeMap<uint32_t>> standing;
    for (const uint32_t row : latest_first) {
        if (!needless.empty() && needless[row]) continue;
        const AddressRange range = regions[row].range;
        RangeMap<uint32_t>& namesakes = standing[{regions[row].name, regions[row].backing}];
        uint64_t largest = 0, covered = 0;
        namesakes.for_each_overlapping(range, [&](const auto& later) {
            const uint64_t bytes = common_part(later.range, range).size();
            if (bytes > largest) heir[row] = later.value;
            largest = std::max(largest, bytes);
            covered += bytes;
        });
        if (2 * covered <= range.size()) heir[row] = row;
        if (covered == 0) namesakes.assign(range, row);
    }
    if (std::ranges::equal(heir, std::views::iota(size_t{0}, heir.size()))) return;

    std::vector<Region> kept;
    std::vector<RegionIndex> position(regions.size());
    for (uint32_t row = 0; row < regions.size(); ++row) {
        position[row] = static_cast<RegionIndex>(kept.size());
        if (heir[row] == row) kept.push_back(std::move(regions[row]));
    }
    regions = std::move(kept);
    const auto move = [&](RegionIndex& region) {
        if (region != kNoRegion) region = position[heir[raw(region)]];
    };
    for (Tally& tally : process.tallies) {
        const RegionIndex row = tally.key.region;
        if (row != kNoRegion && heir[raw(row)] != raw(row)) forget_region_slices(process, tally);
        move(tally.key.region);
    }
    for (SharedLine& line : process.shared_lines) move(line.region);
}

}  // namespace numatop
