#include "sym/dwarf/interval_index.h"

#include <algorithm>
#include <queue>

namespace numatop::sym::dwarf {

IntervalIndex::IntervalIndex(std::vector<Interval> intervals) {
    // Compilers emit them nearly in order, which suits a merge sort.
    std::ranges::stable_sort(intervals, {}, [](const Interval& it) { return it.range.start; });
    std::priority_queue<std::pair<uint32_t, LinkAddress>> open;  // id and end
    for (auto next = intervals.begin(); next != intervals.end() || !open.empty();) {
        LinkAddress here = open.empty() ? next->range.start : open.top().second;
        if (next != intervals.end()) here = std::min(here, next->range.start);
        while (!open.empty() && open.top().second <= here) open.pop();
        for (; next != intervals.end() && next->range.start == here; ++next) {
            if (next->range.end > here) open.emplace(next->id, next->range.end);
        }
        const uint32_t id = open.empty() ? kGap : open.top().first;
        if (!ids_.empty() && ids_.back() == id) continue;
        starts_.push_back(here);
        ids_.push_back(id);
    }
    starts_.shrink_to_fit();
    ids_.shrink_to_fit();
}

std::optional<uint32_t> IntervalIndex::find(LinkAddress address) const {
    const size_t after = std::ranges::upper_bound(starts_, address) - starts_.begin();
    if (after == 0 || ids_[after - 1] == kGap) return std::nullopt;
    return ids_[after - 1];
}

size_t IntervalIndex::memory_bytes() const {
    return starts_.size() * (sizeof(LinkAddress) + sizeof(uint32_t));
}

}  // namespace numatop::sym::dwarf
