#include "profile/snapshot/tally_adder.h"

#include <absl/hash/hash.h>

#include <array>
#include <bit>

namespace numatop {

void TallyAdder::add(std::vector<Tally>& rows, RowIndex& index, const Tally& tally) {
    constexpr size_t kBatch = 64;
    const auto [first, second, third] = std::bit_cast<std::array<uint64_t, 3>>(tally.key);
    const auto hash = static_cast<uint32_t>(absl::HashOf(first, second, third));
    index.prefetch(hash);
    waiting_.push_back({&rows, &index, hash, tally});
    if (waiting_.size() == kBatch) flush();
}

void TallyAdder::flush() {
    for (const Addition& addition : waiting_) {
        if (const auto row = addition.index->candidate(addition.hash)) {
            __builtin_prefetch(&(*addition.rows)[*row].key);
            __builtin_prefetch(&(*addition.rows)[*row].sums.latency_cycles);
        }
    }
    for (const Addition& addition : waiting_) {
        std::vector<Tally>& rows = *addition.rows;
        const uint32_t row = addition.index->find_or_add(
            addition.hash, rows.size(),
            [&](uint32_t other) { return rows[other].key == addition.tally.key; });
        if (row == rows.size()) {
            rows.push_back(addition.tally);
        } else {
            rows[row].sums += addition.tally.sums;
        }
    }
    waiting_.clear();
}

}  // namespace numatop
