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
        return entries.contains({kernel.second, raw(kernel.first)});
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
    place.function = sym::demangle(kernel->second);
    place.function_start = address - (loaded - kernel->first);
    return place;
}

gpu::LoadedCodeObject ObjectNamer::summary() const {
    gpu::LoadedCodeObject summary{.uri = sampled_->uri,
                                  .load_address = VirtualAddress{sampled_->load_bias}};
    if (const Result<gpu::ObjectCode>& code = *code_) {
        summary.target = code->target().name;
        summary.kernels = gpu::summaries_of(code->kernels());
        return summary;
    }
    summary.problem = code_->error().message;
    for (const auto& [entry, symbol] : sampled_->kernels)
        summary.kernels.push_back({sym::demangle(symbol)});
    return summary;
}

}  // namespace numatop::rocprof
