#include "amd/gpu/loaded_objects.h"

#include "sym/demangle.h"

namespace numatop::gpu {

std::vector<KernelSummary> summaries_of(const std::vector<Kernel>& kernels) {
    std::vector<KernelSummary> summaries;
    summaries.reserve(kernels.size());
    for (const Kernel& kernel : kernels) {
        const KernelNeeds& needs = kernel.needs;
        summaries.push_back({sym::demangle(kernel.symbol), needs.vgprs, needs.agprs, needs.sgprs,
                             needs.spills(), needs.lds_bytes, needs.scratch_bytes,
                             needs.wavefront_size});
        if (!kernel.occupancy) continue;
        summaries.back().occupancy = kernel.occupancy->waves;
        summaries.back().limited_by = name_of(kernel.occupancy->limit);
    }
    return summaries;
}

}  // namespace numatop::gpu
