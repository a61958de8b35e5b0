#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <utility>
#include <vector>

#include "profile/snapshot/snapshot.h"

namespace numatop {

// Whether it has generated code that a later interval may name.
bool awaits_names(const Snapshot& snapshot);

// The names that the intervals of a run brought for those before them.
class LateNames {
public:
    // In the order of the intervals, whose `position` may be any number that grows.
    void add(uint64_t position, const std::vector<sym::LateName>& names);

    // A frame takes the first name that came after its interval. Rows that become alike stay apart
    // until they are summed.
    void apply(uint64_t position, Snapshot& interval) const;

private:
    struct Arrival {
        uint64_t position = 0;
        std::string name;
    };
    using Arrivals = absl::flat_hash_map<FileOffset, std::vector<Arrival>>;

    const std::string* find(const std::string& module, FileOffset offset, uint64_t after) const;

    absl::flat_hash_map<std::string, Arrivals> by_module_;
};

}  // namespace numatop
