// A kernel is described twice: exactly, by the metadata note, and as the hardware needs it, by its
// descriptor. Either may be missing or damaged, and the other then serves.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "amd/gpu/object/code_object.h"

namespace numatop::gpu {
namespace {

constexpr std::string_view kDescriptorSuffix = ".kd";

std::string_view without_descriptor_suffix(std::string_view symbol) {
    if (symbol.ends_with(kDescriptorSuffix)) symbol.remove_suffix(kDescriptorSuffix.size());
    return symbol;
}

bool is_descriptor(const NamedSymbol& symbol) {
    return symbol.entry.type == STT_OBJECT && symbol.name.ends_with(kDescriptorSuffix);
}

// Descriptors lie side by side, so one read usually serves them all.
class DescriptorBytes {
public:
    DescriptorBytes(const sym::ElfImage& image, const std::vector<NamedSymbol>& symbols)
        : image_(&image) {
        constexpr uint64_t kLargestRead = 16 << 20;
        LinkAddress last{};
        for (const NamedSymbol& symbol : symbols) {
            if (!is_descriptor(symbol)) continue;
            first_ = std::min(first_, symbol.entry.address);
            last = std::max(last, symbol.entry.address);
        }
        if (last - first_ < kLargestRead)
            all_ = image.read(first_, last - first_ + kDescriptorBytes).value_or(all_);
    }

    Result<sym::Buffer> at(LinkAddress address) const {
        if (all_.empty()) return image_->read(address, kDescriptorBytes);
        return all_.slice(address - first_, kDescriptorBytes);
    }

private:
    const sym::ElfImage* image_;
    LinkAddress first_{UINT64_MAX};
    sym::Buffer all_;
};

Result<std::vector<Kernel>> read_descriptors(const CodeObject& object) {
    // Until it is linked, a descriptor does not point at its code, which has the kernel's name.
    const bool linked = object.image->header().e_type != ET_REL;
    const auto symbols = TRY(read_symbols(object, [&](const sym::SymbolEntry& entry) {
        return entry.is_defined_here() &&
               (entry.type == STT_OBJECT ||
                (entry.type == STT_FUNC && (!linked || entry.size == 0)));
    }));
    absl::flat_hash_map<std::string_view, sym::SymbolEntry> functions;
    for (const auto& [name, entry] : symbols) {
        if (entry.type == STT_FUNC) functions.emplace(name, entry);
    }
    std::vector<Kernel> kernels;
    const DescriptorBytes descriptors(*object.image, symbols);
    for (const NamedSymbol& symbol : symbols) {
        if (!is_descriptor(symbol)) continue;
        const auto& [name, entry] = symbol;
        const auto bytes = descriptors.at(entry.address);
        if (!bytes) continue;
        const KernelDescriptor descriptor =
            parse_kernel_descriptor(bytes->bytes(), object.target.processor);
        Kernel kernel{.symbol = std::string(without_descriptor_suffix(name)),
                      .descriptor = entry.address,
                      .needs = descriptor.needs,
                      .reserved_vgprs = descriptor.needs.vgprs,
                      .reserved_sgprs = descriptor.needs.sgprs,
                      .first_agpr = descriptor.first_agpr};
        const auto function = functions.find(kernel.symbol);
        kernel.is_sizeless = function != functions.end() && function->second.size == 0;
        if (linked) {
            uint64_t code = 0;
            if (__builtin_add_overflow(raw(entry.address), descriptor.entry_offset, &code))
                continue;
            kernel.entry = LinkAddress{code};
        } else if (function != functions.end()) {
            kernel.entry = function->second.address;
        }
        kernels.push_back(std::move(kernel));
    }
    return kernels;
}

void overlay(KernelNeeds& needs, const KernelNeeds& exact) {
    const auto take = [&](auto... members) {
        ((needs.*members = exact.*members ? exact.*members : needs.*members), ...);
    };
    using N = KernelNeeds;
    take(&N::vgprs, &N::agprs, &N::sgprs, &N::vgpr_spills, &N::sgpr_spills, &N::lds_bytes,
         &N::scratch_bytes, &N::kernarg_bytes, &N::wavefront_size, &N::max_workgroup_size,
         &N::workgroup_size, &N::cluster_dimensions, &N::dynamic_stack,
         &N::workgroup_processor_mode);
}

// A compiler counts the AGPRs into .vgpr_count. The metadata of kernels that are written in
// assembly, as Tensile's are, leaves them out, and usually has no .agpr_count either.
void count_agprs_in(Kernel& kernel, const KernelNeeds& stated, const Processor& processor) {
    if (!processor.has_agprs() || !kernel.reserved_vgprs || !stated.vgprs) return;
    const uint64_t reserved = *kernel.reserved_vgprs;
    if (stated.agprs > 0U) {
        const uint64_t end = uint64_t{kernel.first_agpr.value_or(0)} + *stated.agprs;
        kernel.needs.vgprs = std::max<uint32_t>(*stated.vgprs, std::min(end, reserved));
    } else if (!stated.agprs && *stated.vgprs <= reserved - vgpr_block_size(processor, false)) {
        kernel.needs.vgprs = reserved;
    }
}

// Likewise it leaves out VCC and the pairs for flat scratch and XNACK, which the assembler adds.
void count_special_sgprs_in(Kernel& kernel) {
    if (kernel.is_sizeless && kernel.reserved_sgprs &&
        *kernel.needs.sgprs <= *kernel.reserved_sgprs - kSgprBlock)
        kernel.needs.sgprs = kernel.reserved_sgprs;
}

Kernel completed(Kernel kernel, const KernelNeeds& exact, const Processor* processor) {
    overlay(kernel.needs, exact);
    if (processor != nullptr) count_agprs_in(kernel, exact, *processor);
    count_special_sgprs_in(kernel);
    KernelNeeds allocated = kernel.needs;
    allocated.vgprs = std::max(allocated.vgprs, kernel.reserved_vgprs);
    if (kernel.reserved_sgprs)
        allocated.sgprs = std::max(*allocated.sgprs, *kernel.reserved_sgprs - kSgprBlock + 1);
    kernel.occupancy = occupancy_of(allocated, processor);
    return kernel;
}

}  // namespace

Result<Kernels> read_kernels(const CodeObject& object) {
    if (object.version == 2U) {
        return fail("{} is a version 2 code object; kernels are read from version 3 on",
                    object.image->name());
    }
    Kernels kernels;
    const std::vector<sym::Note> notes = object.image->notes();
    std::vector<KernelMetadata> metadata;
    for (const sym::Note& note : notes) {
        if (note.owner == "AMDGPU" && note.type == kMetadataNote &&
            !parse_kernel_metadata(note.contents.bytes(), metadata)) {
            kernels.problem = fmt::format(
                "the metadata of {} is malformed, so some figures are the descriptors' rounded "
                "ones",
                object.image->name());
        }
    }
    const std::vector<Kernel> described = TRY(read_descriptors(object));
    absl::flat_hash_map<std::string_view, std::vector<const Kernel*>> unclaimed;
    for (const Kernel& kernel : described) unclaimed[kernel.symbol].push_back(&kernel);

    const Processor* processor = object.target.processor;
    absl::flat_hash_set<std::string_view> names, symbols;
    for (const KernelMetadata& entry : metadata) {
        const std::string_view symbol = entry.descriptor_symbol.empty()
                                            ? entry.name
                                            : without_descriptor_suffix(entry.descriptor_symbol);
        if (!names.insert(entry.name.empty() ? symbol : entry.name).second) continue;
        if (!symbols.insert(symbol).second) continue;
        const auto claimed = unclaimed.extract(symbol);
        if (!claimed) {
            kernels.all.push_back(completed({std::string(symbol)}, entry.needs, processor));
            continue;
        }
        for (const Kernel* kernel : claimed.mapped()) {
            kernels.all.push_back(completed(*kernel, entry.needs, processor));
        }
    }
    for (const Kernel& kernel : described) {
        if (unclaimed.contains(kernel.symbol))
            kernels.all.push_back(completed(kernel, {}, processor));
    }
    return kernels;
}

}  // namespace numatop::gpu
