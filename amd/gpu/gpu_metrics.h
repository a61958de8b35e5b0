#pragma once

#include <cstdint>
#include <optional>

#include "common/base/byte_cursor.h"

namespace numatop::gpu {

// How busy one partition is, from its device's binary gpu_metrics file. `dies` is how many compute
// dies each partition has. Absent where the driver or the firmware does not tell.
std::optional<double> partition_busy_share(Bytes metrics, uint32_t partition, uint32_t dies);

}  // namespace numatop::gpu
