#include "profile/gpu/object_namer.h"

#include <absl/container/flat_hash_set.h>

#include "amd/gpu/loaded_objects.h"
#include "sym/demangle.h"

namespace numatop::rocprof {
namespace {

// Code objects seldom have a build id. A rebuild nearly always moves a kernel or changes the size.
bool is_as_sampled(const gpu::ObjectCode& code, const SampledObject& sampled) {
    absl::flat_hash_set<std::pair<std::string_view, uint64_t>> entries;
    for (const gpu::Kernel& kernel : code.kernels()) {
        if (kernel.entry) entries.emplace(kernel.symbol, raw(*kernel.entry) + sampled.load_bias);
    }
    return std::ranges::all_of(sampled.kernels, [&](const auto& kernel) {
        return entries.contains({kernel.second.symbol, raw(kernel.first)});
    });
}

Result<gpu::ObjectCode> open_as_sampled(const SampledObject& sampled, gpu::UriOpener& opener) {
    const gpu::Uri uri = TRY(gpu::parse_uri(sampled.uri));
    // Whatever has that pid now is another process.
    if (uri.pid) return fail("{} was in the memory of the profiled process", sampled.uri);
    gpu::ObjectCode code(TRY(opener.open(uri)), sampled.uri);
    if (!is_as_sampled(code, sampled)) return fail("{} has changed since it was sampled", uri.path);
    return code;
}

// Releases of rocprofv3 that predate gfx950 or gfx125x decode their descriptors in the unit of an
// older GPU, and so state half the VGPRs. Such a release finds no AGPRs.
std::optional<uint32_t> vgprs_of(const ListedKernel& listed, const gpu::Processor& processor) {
    const uint32_t agprs = processor.unified_vgprs ? listed.accum_vgprs.value_or(0) : 0;
    if (listed.arch_vgprs.value_or(0) == 0 || processor.is_gfx125() ||
        (processor.name == "gfx950" && agprs == 0)) {
        return std::nullopt;
    }
    return *listed.arch_vgprs + agprs;
}

gpu::Kernel kernel_from(const ListedKernel& listed, const gpu::Processor* processor) {
    gpu::Kernel kernel{
        .symbol = listed.symbol,
        .needs = {.lds_bytes = listed.lds_bytes, .scratch_bytes = listed.scratch_bytes}};
    if (processor == nullptr) return kernel;
    gpu::KernelNeeds& needs = kernel.needs;
    needs.vgprs = vgprs_of(listed, *processor);
    if (processor->unified_vgprs && needs.vgprs) needs.agprs = listed.accum_vgprs;
    // From gfx10 on it states 128 SGPRs for every kernel, and never the wavefront size.
    if (processor->generation >= 10) return kernel;
    needs.wavefront_size = 64;
    gpu::KernelNeeds least = needs;
    constexpr uint32_t kListedSgprBlock = 16;
    if (listed.sgprs >= kListedSgprBlock) {
        needs.sgprs = listed.sgprs;
        least.sgprs = *listed.sgprs - kListedSgprBlock + 1;
    }
    kernel.occupancy = gpu::occupancy_of(least, processor);
    return kernel;
}

}  // namespace

ObjectNamer::ObjectNamer(const SampledObject& sampled, gpu::UriOpener& opener)
    : sampled_(&sampled),
      code_(std::make_shared<Result<gpu::ObjectCode>>(open_as_sampled(sampled, opener))) {}

NamedPlace ObjectNamer::name(LinkAddress address) const {
    NamedPlace place{.offset = FileOffset{raw(address)}};
    if (const Result<gpu::ObjectCode>& code = *code_) {
        sym::ElfModule& module = *code->module();
        place.offset = module.image()->file_offset_of(address).value_or(place.offset);
        place.source = module.source_at(address);
        if (auto function = module.function_at(address)) {
            place.function = std::move(function->name);
            place.function_start = function->start;
        }
        return place;
    }
    const VirtualAddress loaded{raw(address) + sampled_->load_bias};
    auto kernel = sampled_->kernels.upper_bound(loaded);
    if (kernel == sampled_->kernels.begin() || !sampled_->range.contains(loaded)) return place;
    --kernel;
    place.function = sym::demangle(kernel->second.symbol);
    place.function_start = address - (loaded - kernel->first);
    return place;
}

gpu::LoadedCodeObject ObjectNamer::summary(std::string_view agent_target) const {
    gpu::LoadedCodeObject summary{.uri = sampled_->uri,
                                  .load_address = VirtualAddress{sampled_->load_bias}};
    if (const Result<gpu::ObjectCode>& code = *code_) {
        summary.target = code->target().name;
        summary.kernels = gpu::summaries_of(code->kernels());
        return summary;
    }
    summary.problem = code_->error().message;
    summary.target = agent_target;
    std::vector<gpu::Kernel> kernels;
    kernels.reserve(sampled_->kernels.size());
    for (const auto& [entry, listed] : sampled_->kernels)
        kernels.push_back(kernel_from(listed, gpu::processor_named(agent_target)));
    summary.kernels = gpu::summaries_of(kernels);
    return summary;
}

}  // namespace numatop::rocprof
