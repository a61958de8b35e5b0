#pragma once

#include <cstdint>

namespace numatop::perf {

// Where the hardware says a load was served from.
enum class MemoryLevel : uint8_t {
    unknown,
    l1,
    fill_buffer,
    l2,
    l3,
    nearby_cache,  // any other cache of the same node
    local_dram,
    remote_dram,
    remote_cache,
    local_far_memory,  // CXL or persistent memory
    remote_far_memory,
    io,  // uncached or device memory
};

}  // namespace numatop::perf
