#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace numatop::timer {

inline void count_up(uint16_t& count) {
    count += count != UINT16_MAX ? 1 : 0;
}

// Counts for the keys that recur most, in fixed memory. A new key takes the place of the least
// seen of four, so a count may be too low but not too high. `Counts` has `samples` and `halve()`.
template <typename Counts>
class FrequentTable {
public:
    explicit FrequentTable(size_t capacity) : buckets_(std::bit_ceil(capacity / kWays)) {}

    Counts& operator[](uint64_t hash) {
        Bucket& bucket = buckets_[hash & (buckets_.size() - 1)];
        // The count and the way as one number, since a branch on the counts cannot be predicted.
        size_t least = SIZE_MAX;
        for (size_t way = 0; way < kWays; ++way) {
            if (bucket[way].tag == tag_of(hash)) return bucket[way].counts;
            least = std::min(least, bucket[way].counts.samples * kWays + way);
        }
        return (bucket[least % kWays] = {tag_of(hash)}).counts;
    }

    // All zero for a key that is not there.
    const Counts& find(uint64_t hash) const {
        for (const Slot& slot : buckets_[hash & (buckets_.size() - 1)]) {
            if (slot.tag == tag_of(hash)) return slot.counts;
        }
        return kNone;
    }

    void halve() {
        for (Bucket& bucket : buckets_) {
            for (Slot& slot : bucket) slot.counts.halve();
        }
    }

private:
    static constexpr size_t kWays = 4;
    static constexpr Counts kNone{};

    struct Slot {
        uint16_t tag = 0;
        Counts counts{};
    };
    using Bucket = std::array<Slot, kWays>;

    static uint16_t tag_of(uint64_t hash) { return hash >> 48; }

    std::vector<Bucket> buckets_;
};

}  // namespace numatop::timer
