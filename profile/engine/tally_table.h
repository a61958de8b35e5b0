#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "profile/snapshot/tally.h"

namespace numatop {

// One process's tallies in an interval, in the order in which they first came.
struct TallyRows {
    std::vector<Tally> rows;
    absl::flat_hash_map<TallyKey, uint32_t> positions;  // of those that FirstTallies does not know
};

// Most stacks have only one tally, in one process. Finding that by the stack's id spares a hash
// table that would miss the CPU's cache at every sample. One of these serves all processes.
class FirstTallies {
public:
    void add(TallyRows& tallies, const TallyKey& key, const TallySums& sums) {
        std::vector<Tally>& rows = tallies.rows;
        const auto next_row = static_cast<uint32_t>(rows.size());
        if (raw(key.stack) >= rows_.size()) rows_.resize(raw(key.stack) + 1, kNone);
        uint32_t row = rows_[raw(key.stack)];
        if (row == kNone) {
            row = rows_[raw(key.stack)] = next_row;
        } else if (row >= next_row || rows[row].key != key) {
            row = tallies.positions.try_emplace(key, next_row).first->second;
        }
        if (row == next_row) rows.push_back({key, {}});
        rows[row].sums += sums;
    }

    // Only when every process starts afresh.
    void clear() { rows_.clear(); }

private:
    static constexpr uint32_t kNone = UINT32_MAX;
    std::vector<uint32_t> rows_;  // by stack
};

}  // namespace numatop
