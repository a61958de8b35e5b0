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

}  // namespace numatop::perf
