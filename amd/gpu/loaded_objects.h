#pragma once

#include "amd/gpu/inventory.h"
#include "amd/gpu/object/container.h"
#include "amd/gpu/uri_opener.h"

namespace numatop::gpu {

std::vector<KernelSummary> summaries_of(const std::vector<Kernel>& kernels);

}  // namespace numatop::gpu
