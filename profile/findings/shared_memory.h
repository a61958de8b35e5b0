#pragma once

#include <string>
#include <vector>

#include "profile/snapshot/query.h"

namespace numatop {

// Shared memory or a mapped file, summed over the processes that were sampled in it.
struct SharedObject {
    struct User {
        const Process* process = nullptr;
        Counts counts;  // of all its mappings of it
    };

    Backing backing;
    RegionKind kind{};
    std::string name;
    uint64_t bytes = 0;  // the most that one process maps
    Counts counts;
    std::vector<User> users;  // ranked
};

// Ranked. The result points into the snapshot.
std::vector<SharedObject> shared_objects(const Snapshot& snapshot);

}  // namespace numatop
