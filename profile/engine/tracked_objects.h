#pragma once

#include <absl/container/flat_hash_set.h>

#include "profile/engine/memory_review.h"

namespace numatop {

// What is known of the objects in one process's private memory.
struct TrackedObjects {
    // Memory that a thread has asked for, until the record of its mapping comes.
    struct Pending {
        AddressRange memory;
        std::optional<Block> block;
    };

    Blocks blocks;
    absl::flat_hash_map<ThreadId, Pending> pending;
    AddressRange managed_heap;

    std::optional<MemoryReview> review;  // until the records have reached it
    Time reviewed_at{}, rest{};
    // Since then.
    ReviewHints hints;
    uint32_t samples = 0;
    absl::flat_hash_set<uint64_t> sampled;  // serials of objects and regions, ever

    template <typename Visit>
    void for_each_stack(Visit visit) {
        blocks.for_each_stack(visit);
        for (auto& [tid, asked] : pending) {
            if (asked.block) visit(*asked.block->origin);
        }
    }
};

}  // namespace numatop
