#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/base/ids.h"

namespace numatop::sym::dwarf {

using CodeRange = Range<LinkAddress>;

struct Interval {
    CodeRange range;
    uint32_t id = 0;
};

// Says which of many intervals holds an address. Where they overlap, the highest id wins.
class IntervalIndex {
public:
    IntervalIndex() = default;
    explicit IntervalIndex(std::vector<Interval> intervals);

    std::optional<uint32_t> find(LinkAddress address) const;
    size_t memory_bytes() const;

private:
    static constexpr uint32_t kGap = UINT32_MAX;

    std::vector<LinkAddress> starts_;  // each piece ends where the next one starts
    std::vector<uint32_t> ids_;
};

}  // namespace numatop::sym::dwarf
