#include <algorithm>

#include "amd/gpu/object/kernel.h"

namespace numatop::gpu {
namespace {

uint64_t divide_up(uint64_t amount, uint64_t unit) {
    return (amount + unit - 1) / unit;
}

uint32_t waves_by_sgprs(uint32_t sgprs, const Processor& processor) {
    if (processor.generation >= 10) return processor.resources.max_waves;
    if (processor.generation >= 8) return sgprs <= 80 ? 10 : sgprs <= 88 ? 9 : sgprs <= 100 ? 8 : 7;
    // Ten waves up to 48 registers, then one fewer for each eight more.
    return 16 - std::clamp<uint64_t>(divide_up(sgprs, 8), 6, 11);
}

}  // namespace

uint32_t simds_for_workgroup(const KernelNeeds& needs, const Processor& processor) {
    return processor.pairs_compute_units() && needs.workgroup_processor_mode == false ? 2 : 4;
}

std::optional<Occupancy> occupancy_of(const KernelNeeds& needs, const Processor* processor) {
    if (processor == nullptr || processor->resources.max_waves == 0 || !needs.vgprs) return {};
    if (needs.wavefront_size != 32U && needs.wavefront_size != 64U) return {};
    const Resources& has = processor->resources;
    const bool rdna = processor->generation >= 10;

    Occupancy occupancy{has.max_waves, Limit::waves};
    const auto limit_to = [&](uint64_t waves, Limit limit) {
        waves = std::max<uint64_t>(waves, 1);
        if (waves < occupancy.waves) occupancy = {static_cast<uint32_t>(waves), limit};
    };

    const uint32_t halves = rdna && needs.wavefront_size == 64U ? 2 : 1;
    const uint64_t vgpr_units = divide_up(std::max(*needs.vgprs, 1U), has.vgpr_unit / halves);
    limit_to(has.vgprs / has.vgpr_unit / vgpr_units, Limit::vgprs);
    limit_to(waves_by_sgprs(needs.sgprs.value_or(0), *processor), Limit::sgprs);

    // A workgroup lives on one compute unit or, on RDNA, usually on a pair of them.
    const uint32_t simds = simds_for_workgroup(needs, *processor);
    const uint32_t units = processor->pairs_compute_units() ? simds / 2 : 1;
    constexpr uint32_t kLargestWorkgroup = 1024, kBarriersPerUnit = 16;
    const uint64_t group_waves = divide_up(
        std::max(needs.max_workgroup_size.value_or(kLargestWorkgroup), 1U), *needs.wavefront_size);
    const auto waves_of = [&](uint64_t groups) { return divide_up(groups * group_waves, simds); };
    if (needs.max_workgroup_size && group_waves > 1) {
        limit_to(waves_of(std::min<uint64_t>(has.max_waves * simds / group_waves,
                                             kBarriersPerUnit * units)),
                 Limit::workgroup);
    }
    if (needs.lds_bytes > 0U) {
        const uint64_t lds_units = divide_up(*needs.lds_bytes, has.lds_unit);
        limit_to(waves_of(has.lds_bytes * units / has.lds_unit / lds_units), Limit::lds);
    }
    return occupancy;
}

}  // namespace numatop::gpu
