#include "common/perf/data_source.h"

#include <linux/perf_event.h>

#include <utility>

namespace numatop::perf {
namespace {

// The kernel's PERF_MEM_LVLNUM values, several of which are newer than our headers.
enum class LevelNumber : uint8_t {
    l1 = 1,
    l2,
    l3,
    l4,
    l2_miss_buffer,
    memory_side_cache,
    l0,
    uncached,
    cxl,
    io,
    any_cache,
    fill_buffer,
    ram,
    persistent_memory,
    not_available,
};

constexpr uint64_t kSameNodeHops = 1, kDeviceRegion = 7;

constexpr uint64_t bits_at(uint64_t value, int shift, int width) {
    return value >> shift & ((uint64_t{1} << width) - 1);
}

MemoryLevel local_level(LevelNumber number, uint64_t legacy) {
    switch (number) {
    case LevelNumber::l0:
    case LevelNumber::l1: return MemoryLevel::l1;
    case LevelNumber::l2: return MemoryLevel::l2;
    case LevelNumber::l3: return MemoryLevel::l3;
    case LevelNumber::l4:
    case LevelNumber::any_cache: return MemoryLevel::nearby_cache;
    case LevelNumber::l2_miss_buffer:
    case LevelNumber::fill_buffer: return MemoryLevel::fill_buffer;
    default: break;
    }
    constexpr std::pair<uint64_t, MemoryLevel> kLegacyLevels[] = {
        {PERF_MEM_LVL_L3, MemoryLevel::l3},
        {PERF_MEM_LVL_L2, MemoryLevel::l2},
        {PERF_MEM_LVL_LFB, MemoryLevel::fill_buffer},
        {PERF_MEM_LVL_L1, MemoryLevel::l1},
    };
    for (const auto& [bit, level] : kLegacyLevels) {
        if ((legacy & bit) != 0) return level;
    }
    return MemoryLevel::unknown;
}

}  // namespace

MemoryOperation decode_memory_operation(uint64_t data_source) {
    if ((data_source & PERF_MEM_OP_LOAD) != 0) return MemoryOperation::load;
    return (data_source & PERF_MEM_OP_STORE) != 0 ? MemoryOperation::store : MemoryOperation::other;
}

bool found_modified(uint64_t data_source) {
    return (data_source >> PERF_MEM_SNOOP_SHIFT & PERF_MEM_SNOOP_HITM) != 0;
}

bool is_locked(uint64_t data_source) {
    return (data_source >> PERF_MEM_LOCK_SHIFT & PERF_MEM_LOCK_LOCKED) != 0;
}

// The old bit set and the newer numbered fields often disagree, so the order of the tests matters.
MemoryLevel decode_data_source(uint64_t data_source, Vendor vendor) {
    const uint64_t legacy = bits_at(data_source, PERF_MEM_LVL_SHIFT, 14);
    const auto has = [legacy](uint64_t bits) { return (legacy & bits) != 0; };
    const auto number = static_cast<LevelNumber>(bits_at(data_source, PERF_MEM_LVLNUM_SHIFT, 4));
    const bool remote = bits_at(data_source, PERF_MEM_REMOTE_SHIFT, 1) != 0;
    const uint64_t hops = bits_at(data_source, 43, 3), region = bits_at(data_source, 46, 5);
    const bool from_a_peer = found_modified(data_source) ||
                             (data_source >> PERF_MEM_SNOOPX_SHIFT & PERF_MEM_SNOOPX_FWD) != 0;

    if (has(PERF_MEM_LVL_MISS) && !has(PERF_MEM_LVL_HIT)) return MemoryLevel::unknown;
    // Arm's Neoverse says "the other socket", but not whether its cache or its memory.
    if (legacy == PERF_MEM_LVL_NA && number == LevelNumber::not_available)
        return MemoryLevel::unknown;
    if (number == LevelNumber::cxl || number == LevelNumber::persistent_memory) {
        return remote ? MemoryLevel::remote_far_memory : MemoryLevel::local_far_memory;
    }
    if (number == LevelNumber::io || number == LevelNumber::uncached || region == kDeviceRegion ||
        has(PERF_MEM_LVL_IO | PERF_MEM_LVL_UNC)) {
        return MemoryLevel::io;
    }
    // Up to Broadwell, remote DRAM is numbered as L3.
    if (has(PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2)) return MemoryLevel::remote_dram;
    if (has(PERF_MEM_LVL_LOC_RAM)) return MemoryLevel::local_dram;
    // AMD and POWER call another core's cache in the same node remote.
    if (hops == kSameNodeHops || (vendor == Vendor::amd && has(PERF_MEM_LVL_REM_CCE1))) {
        return MemoryLevel::nearby_cache;
    }
    if (number == LevelNumber::ram || number == LevelNumber::memory_side_cache) {
        if (!remote) return MemoryLevel::local_dram;
        // Sierra Forest numbers the other socket's cache as RAM.
        return from_a_peer ? MemoryLevel::remote_cache : MemoryLevel::remote_dram;
    }
    if (remote || has(PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2)) {
        return MemoryLevel::remote_cache;
    }
    return local_level(number, legacy);
}

}  // namespace numatop::perf
