#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace numatop {

// Finds the rows of a list by their hashes. Unlike a hash map it holds no keys, so it stays small
// enough for the CPU's cache, and a caller can fetch what a lookup will need ahead of time.
class RowIndex {
public:
    RowIndex() = default;
    explicit RowIndex(size_t expected_rows) : slots_(std::bit_ceil(2 * expected_rows + 8)) {}

    // The row that `is_row` accepts; else `new_row`, which is then listed under the hash.
    template <typename IsRow>
    uint32_t find_or_add(uint32_t hash, uint32_t new_row, IsRow is_row) {
        if (2 * used_ >= slots_.size()) grow();
        for (size_t at = hash;; ++at) {
            Slot& slot = slots_[at & (slots_.size() - 1)];
            if (slot.row == kFree) {
                slot = {hash, new_row};
                ++used_;
                return new_row;
            }
            if (slot.hash == hash && is_row(slot.row)) return slot.row;
        }
    }

    void prefetch(uint32_t hash) const { __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]); }

    // The first row that find_or_add() would look at.
    std::optional<uint32_t> candidate(uint32_t hash) const {
        for (size_t at = hash;; ++at) {
            const Slot& slot = slots_[at & (slots_.size() - 1)];
            if (slot.row == kFree) return std::nullopt;
            if (slot.hash == hash) return slot.row;
        }
    }

private:
    static constexpr uint32_t kFree = UINT32_MAX;

    struct Slot {
        uint32_t hash = 0, row = kFree;
    };

    void grow() {
        for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
            if (slot.row == kFree) continue;
            size_t at = slot.hash;
            while (slots_[at & (slots_.size() - 1)].row != kFree) ++at;
            slots_[at & (slots_.size() - 1)] = slot;
        }
    }

    std::vector<Slot> slots_ = std::vector<Slot>(8);  // open addressing, at most half full
    size_t used_ = 0;
};

}  // namespace numatop
