#pragma once

#include <map>

#include "common/base/ids.h"

namespace numatop {

// Disjoint address ranges, each with a value. As with mmap, a new range cuts a hole in those
// that it overlaps; both remnants of a split range keep its value.
template <typename Value>
class RangeMap {
public:
    struct Entry {
        AddressRange range;
        Value value;
    };

    void assign(AddressRange range, Value value) {
        if (range.start >= range.end) return;
        erase(range);
        by_end_.emplace(range.end, Entry{range, std::move(value)});
    }

    void erase(AddressRange range) {
        auto it = by_end_.upper_bound(range.start);
        while (it != by_end_.end() && it->second.range.start < range.end) {
            Entry& old = it->second;
            if (old.range.start < range.start) {
                by_end_.emplace(range.start, Entry{{old.range.start, range.start}, old.value});
            }
            if (old.range.end > range.end) {
                old.range.start = range.end;
                return;
            }
            it = by_end_.erase(it);
        }
    }

    const Entry* find(VirtualAddress address) const {
        const auto it = by_end_.upper_bound(address);
        return it != by_end_.end() && it->second.range.contains(address) ? &it->second : nullptr;
    }

    // In address order.
    template <typename Visit>
    void for_each_overlapping(AddressRange range, Visit visit) const {
        for (auto it = by_end_.upper_bound(range.start);
             it != by_end_.end() && it->second.range.start < range.end; ++it) {
            visit(it->second);
        }
    }

    template <typename Visit>
    void for_each(Visit visit) const {
        for (const auto& [end, entry] : by_end_) visit(entry);
    }

    size_t size() const { return by_end_.size(); }
    void clear() { by_end_.clear(); }

private:
    std::map<VirtualAddress, Entry> by_end_;
};

}  // namespace numatop
