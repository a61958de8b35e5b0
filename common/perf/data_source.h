#pragma once

#include <cstdint>

#include "common/os/cpu_model.h"
#include "common/perf/memory_level.h"

// PERF_SAMPLE_DATA_SRC, as the drivers of each vendor and kernel version fill it.
namespace numatop::perf {

using os::Vendor;

enum class MemoryOperation : uint8_t { other, load, store };

MemoryOperation decode_memory_operation(uint64_t data_source);
MemoryLevel decode_data_source(uint64_t data_source, Vendor vendor);

// Whether another core's cache held the line, and had written it (HITM).
bool found_modified(uint64_t data_source);
// Whether the load is that of an atomic update.
bool is_locked(uint64_t data_source);

}  // namespace numatop::perf
