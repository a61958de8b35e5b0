#pragma once

#include <algorithm>
#include <cstdint>

namespace numatop::perf {

// What a full ring drops is told twice: by a LOST record once the ring takes records again, and by
// each event's own sum. Either may come first, or never. Each call yields the losses that are news.
class LossLedger {
public:
    uint64_t enter_record(uint64_t count) { return enter(by_records_, count); }
    uint64_t enter_sum(uint64_t count) { return enter(by_sums_, count); }

private:
    uint64_t enter(uint64_t& account, uint64_t count) {
        const uint64_t before = std::max(by_records_, by_sums_);
        account += count;
        return std::max(by_records_, by_sums_) - before;
    }

    uint64_t by_records_ = 0, by_sums_ = 0;
};

}  // namespace numatop::perf
