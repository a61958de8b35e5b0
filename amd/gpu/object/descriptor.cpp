#include "amd/gpu/object/kernel.h"

namespace numatop::gpu {

uint32_t vgpr_block_size(const Processor& processor, bool wave32) {
    if (processor.is_gfx125()) return 16;
    return processor.unified_vgprs || wave32 ? 8 : 4;
}

KernelDescriptor parse_kernel_descriptor(Bytes bytes, const Processor* processor) {
    KernelDescriptor descriptor;
    KernelNeeds& needs = descriptor.needs;
    ByteCursor in(bytes);
    needs.lds_bytes = in.read<uint32_t>();
    needs.scratch_bytes = in.read<uint32_t>();
    // Early versions left this field zero.
    if (const auto kernarg_bytes = in.read<uint32_t>()) needs.kernarg_bytes = kernarg_bytes;
    in.seek(16);
    descriptor.entry_offset = in.read<int64_t>();
    in.seek(44);
    const auto resources3 = in.read<uint32_t>();
    const auto resources1 = in.read<uint32_t>();
    in.seek(56);
    const auto properties = in.read<uint16_t>();
    needs.dynamic_stack = (properties & 1 << 11) != 0;
    if (processor == nullptr) return descriptor;

    const bool rdna = processor->generation >= 10;
    const bool wave32 = rdna && (properties & 1 << 10) != 0;
    needs.wavefront_size = wave32 ? 32 : 64;
    needs.vgprs = ((resources1 & 63) + 1) * vgpr_block_size(*processor, wave32);
    if (processor->unified_vgprs) {
        // Rounding hides whether the few registers past the first AGPR are used at all.
        const uint32_t first_agpr = ((resources3 & 63) + 1) * 4;
        descriptor.first_agpr = first_agpr;
        if (first_agpr >= *needs.vgprs) {
            needs.agprs = 0;
        } else if (*needs.vgprs - first_agpr >= 8) {
            needs.agprs = *needs.vgprs - first_agpr;
        }
    }
    // On RDNA every wave gets all the SGPRs, and compilers leave anything in that field.
    if (!rdna) needs.sgprs = ((resources1 >> 6 & 15) + 1) * kSgprBlock;
    if (processor->pairs_compute_units())
        needs.workgroup_processor_mode = (resources1 & 1 << 29) != 0;
    return descriptor;
}

}  // namespace numatop::gpu
