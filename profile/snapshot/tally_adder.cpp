#include "profile/snapshot/tally_adder.h"

#include <absl/hash/hash.h>

#include <span>
#include <utility>

namespace numatop {

void TallyAdder::flush() {
    const std::span waiting = std::span(waiting_).first(std::exchange(count_, 0));
    for (Addition& addition : waiting) {
        addition.hash = static_cast<uint32_t>(absl::HashOf(addition.tally.key));
        addition.index->prefetch(addition.hash);
    }
    for (const Addition& addition : waiting) {
        if (const auto row = addition.index->candidate(addition.hash)) {
            __builtin_prefetch(&(*addition.rows)[*row].key);
            __builtin_prefetch(&(*addition.rows)[*row].sums.latency_cycles);
        }
    }
    for (const Addition& addition : waiting) {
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
}

}  // namespace numatop
