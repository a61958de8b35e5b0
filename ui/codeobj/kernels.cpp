#include <algorithm>

#include "common/base/safe_text.h"
#include "sym/demangle.h"
#include "ui/codeobj/printer.h"

namespace numatop::ui {
namespace {

std::string figure_text(std::optional<uint32_t> figure) {
    return figure ? std::to_string(*figure) : "-";
}

std::string dimensions_text(const std::optional<gpu::Dimensions>& dimensions) {
    return dimensions ? fmt::format("{}", fmt::join(*dimensions, "x")) : "-";
}

std::optional<std::vector<uint32_t>> as_list(const std::optional<gpu::Dimensions>& dimensions) {
    if (!dimensions) return std::nullopt;
    return std::vector(dimensions->begin(), dimensions->end());
}

}  // namespace

void print_kernels(TextSink& out, const std::vector<gpu::Kernel>& kernels) {
    const bool has_clusters = std::ranges::any_of(kernels, [](const gpu::Kernel& kernel) {
        return kernel.needs.cluster_dimensions.has_value();
    });
    const auto row = [&](const std::string& cluster, const std::string& name,
                         const auto&... cells) {
        out << fmt::format("  {:>5} {:>5} {:>5} {:>6} {:>6} {:>7} {:>4} {:>9} {:>9} {:<9} ",
                           cells...);
        if (has_clusters) out << fmt::format("{:<7} ", cluster);
        out << name << "\n";
    };
    row("CLUSTER", "KERNEL", "VGPRS", "AGPRS", "SGPRS", "SPILLS", "LDS", "SCRATCH", "WAVE",
        "WORKGROUP", "OCCUPANCY", "LIMIT");
    for (const gpu::Kernel& kernel : kernels) {
        const gpu::KernelNeeds& needs = kernel.needs;
        const auto& occupancy = kernel.occupancy;
        // A dynamic stack comes on top of the fixed scratch.
        row(dimensions_text(needs.cluster_dimensions), printable(sym::demangle(kernel.symbol)),
            figure_text(needs.vgprs), figure_text(needs.agprs), figure_text(needs.sgprs),
            figure_text(needs.spills()), figure_text(needs.lds_bytes),
            figure_text(needs.scratch_bytes) + (needs.dynamic_stack == true ? "+" : ""),
            figure_text(needs.wavefront_size),
            needs.workgroup_size ? dimensions_text(needs.workgroup_size)
                                 : figure_text(needs.max_workgroup_size),
            occupancy ? figure_text(occupancy->waves) : "-",
            occupancy ? name_of(occupancy->limit) : "-");
    }
}

void write_kernels(JsonWriter& json, const std::vector<gpu::Kernel>& kernels) {
    json.objects("kernels", kernels, [&](const gpu::Kernel& kernel) {
        const gpu::KernelNeeds& needs = kernel.needs;
        const auto& occupancy = kernel.occupancy;
        json.field("symbol", kernel.symbol);
        json.field("name", sym::demangle(kernel.symbol));
        json.field("address", kernel.entry);
        json.field("descriptor", kernel.descriptor);
        json.field("vgprs", needs.vgprs);
        json.field("agprs", needs.agprs);
        json.field("sgprs", needs.sgprs);
        json.field("reserved_vgprs", kernel.reserved_vgprs);
        json.field("reserved_sgprs", kernel.reserved_sgprs);
        json.field("vgpr_spills", needs.vgpr_spills);
        json.field("sgpr_spills", needs.sgpr_spills);
        json.field("lds_bytes", needs.lds_bytes);
        json.field("scratch_bytes", needs.scratch_bytes);
        json.field("dynamic_stack", needs.dynamic_stack);
        json.field("kernarg_bytes", needs.kernarg_bytes);
        json.field("wavefront_size", needs.wavefront_size);
        json.field("max_workgroup_size", needs.max_workgroup_size);
        json.field("workgroup_size", as_list(needs.workgroup_size));
        json.field("cluster_dims", as_list(needs.cluster_dimensions));
        json.field("occupancy", occupancy ? std::optional(occupancy->waves) : std::nullopt);
        json.field("limited_by",
                   occupancy ? std::optional(name_of(occupancy->limit)) : std::nullopt);
    });
}

}  // namespace numatop::ui
