#pragma once

#include <set>

#include "profile/engine/blocks.h"
#include "profile/engine/process_probe.h"

namespace numatop {

// Where samples suggest that a review should look.
struct ReviewHints {
    std::set<VirtualAddress> unexplained;  // in no block; one address for each mapping or arena
    std::set<VirtualAddress> chunks;       // registers that may hold what malloc returned
};

// Reads malloc's headers and the static variables of a running process. Only pages that are there
// are read, so none is brought in or placed.
MemoryReview review_memory(ProcessProbe& probe, ThreadId task, MappingTracker& mappings,
                           const Blocks& blocks, const ReviewHints& hints);

// What glibc puts before the memory that it returns.
constexpr uint64_t kChunkHeaderBytes = 16;

}  // namespace numatop
