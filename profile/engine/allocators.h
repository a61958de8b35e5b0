#pragma once

#include "profile/engine/blocks.h"
#include "profile/engine/stack_table.h"
#include "profile/source/allocation.h"

namespace numatop {

// Who asked the kernel for memory.
enum class Asker : uint8_t {
    owner,  // the program itself, or glibc for one request
    jemalloc,
    tcmalloc,
    pool,  // an allocator for its own needs, or one whose ways are not known
};

Asker asker_of(StackTable& stacks, StackId chain);

// The part of new memory that the request behind it gets; nothing where that is not known.
std::optional<Block> block_for_request(Asker asker, AddressRange memory, const perf::Sample& call);

}  // namespace numatop
