// The edits that change a kernel's descriptor: its reservations and its entry point.
#include <bit>

#include "amd/gpu/edit/draft.h"
#include "amd/gpu/edit/encoder.h"

namespace numatop::gpu {
namespace {

// Bits of the descriptor's 32-bit word at `offset`.
struct Field {
    size_t offset;
    unsigned shift, width;

    uint32_t mask() const { return static_cast<uint32_t>(((uint64_t{1} << width) - 1) << shift); }

    uint32_t word_in(std::span<const char> descriptor) const {
        return ByteCursor(std::as_bytes(descriptor.subspan(offset))).read<uint32_t>();
    }
    uint32_t in(std::span<const char> descriptor) const {
        return (word_in(descriptor) & mask()) >> shift;
    }
    void set(std::span<char> descriptor, uint32_t value) const {
        const uint32_t changed = (word_in(descriptor) & ~mask()) | value << shift;
        std::memcpy(&descriptor[offset], &changed, sizeof(changed));
    }
};

constexpr Field kLdsBytes{0, 0, 32}, kEntryLow{16, 0, 32}, kEntryHigh{20, 0, 32};
constexpr Field kPrefetchLinesGfx11{44, 4, 6}, kPrefetchLinesGfx12{44, 4, 8};
constexpr Field kVgprBlocks{48, 0, 6}, kSgprBlocks{48, 6, 4};
constexpr Field kScratchEnabled{52, 0, 1}, kUserSgprs{52, 1, 5}, kWorkgroupSgprs{52, 7, 4};
constexpr Field kUserSgprsGfx125{52, 1, 6};
constexpr Field kWave32{56, 10, 1}, kPreloadedArguments{56, 16, 7};

// Counts include VCC and, before RDNA, the pairs for flat scratch and XNACK.
constexpr uint32_t kMaxSgprs = 108;
uint32_t special_sgprs(const Processor& processor) {
    return processor.generation >= 10 ? 2 : 6;
}

uint32_t most_vgprs(const Processor& processor) {
    return processor.is_gfx125() ? 1024 : processor.unified_vgprs ? 512 : 256;
}

struct Resource {
    std::optional<uint64_t> wanted;
    std::optional<uint32_t> used;  // which the metadata may understate
    std::string_view unit, metadata_key;
    uint64_t limit;
    const Field* field;  // null where the descriptor has none
    uint32_t granule;    // the field counts these, less one; 0 where it holds the amount itself
};

Result<std::span<char>> descriptor_of(Draft& draft, const Kernel& kernel) {
    if (!kernel.descriptor) {
        return fail("the kernel {} of {} has no descriptor", kernel.symbol, draft.name());
    }
    return draft.loaded_bytes(*kernel.descriptor, kDescriptorBytes);
}

Status raise_resource(Draft& draft, const Kernel& kernel, const Resource& resource) {
    const uint64_t wanted = *resource.wanted;
    if (wanted > resource.limit) {
        return fail("{} {} are over the limit of {} on {}", wanted, resource.unit, resource.limit,
                    draft.original().target.name);
    }
    MetadataNode* stated = TRY(draft.metadata_of(kernel))->find(resource.metadata_key);
    if (stated == nullptr || !stated->as_count()) {
        return fail("{} of the kernel {} is {} in the metadata of {}", resource.metadata_key,
                    kernel.symbol, stated == nullptr ? "missing" : "not an integer", draft.name());
    }
    if (*stated->as_count() < wanted && resource.used < wanted)
        *stated = MetadataNode::of_number(static_cast<int64_t>(wanted));

    const std::span<char> descriptor = TRY(descriptor_of(draft, kernel));
    if (resource.field == nullptr || wanted == 0) return {};
    const uint32_t encoded = resource.granule == 0 ? wanted : (wanted - 1) / resource.granule;
    resource.field->set(descriptor, std::max(encoded, resource.field->in(descriptor)));
    return {};
}

// At entry only the SGPRs that the hardware fills hold anything, so the next pair is free.
Result<std::string> jump_from_entry(Draft& draft, const Kernel& kernel, LinkAddress from,
                                    LinkAddress to) {
    const Processor& processor = *TRY(draft.processor());
    const Encoder encoder(processor);
    if (auto branch = encoder.branch(from, to)) return *branch;
    const std::span<char> descriptor = TRY(descriptor_of(draft, kernel));
    const Field& user_sgprs = processor.is_gfx125() ? kUserSgprsGfx125 : kUserSgprs;
    const uint32_t pair = round_up(user_sgprs.in(descriptor) + kScratchEnabled.in(descriptor) +
                                       std::popcount(kWorkgroupSgprs.in(descriptor)),
                                   2);
    TRY(raise_reservation(draft, kernel, {.sgprs = pair + 2 + special_sgprs(processor)}));
    return encoder.long_jump(from, to, pair);
}

Status add_stub_code(Draft& draft, const Kernel& kernel, const std::string& name, LinkAddress to) {
    const LinkAddress stub = draft.next_code_address(kEntryAlignment);
    std::string code = TRY(jump_from_entry(draft, kernel, stub, to));
    code += Encoder(*TRY(draft.processor())).nops(kEntryAlignment - code.size());
    draft.report(fmt::format("{} at {:#x} jumps to {:#x}", name, raw(stub), raw(to)));
    return draft.add_code(name, kEntryAlignment, code);
}

}  // namespace

Status raise_reservation(Draft& draft, const Kernel& kernel, const Reservation& wanted) {
    const Processor& processor = *TRY(draft.processor());
    const bool is_rdna = processor.generation >= 10;
    const bool wave32 = is_rdna && kWave32.in(TRY(descriptor_of(draft, kernel))) != 0;
    const Resource resources[] = {
        {wanted.vgprs, kernel.needs.vgprs, "VGPRs", ".vgpr_count", most_vgprs(processor),
         &kVgprBlocks, vgpr_block_size(processor, wave32)},
        {wanted.sgprs, kernel.needs.sgprs, "SGPRs", ".sgpr_count", kMaxSgprs,
         is_rdna ? nullptr : &kSgprBlocks, kSgprBlock},
        {wanted.lds_bytes, kernel.needs.lds_bytes, "bytes of LDS", ".group_segment_fixed_size",
         processor.resources.lds_bytes, &kLdsBytes, 0},
    };
    for (const Resource& resource : resources) {
        if (resource.wanted) TRY(raise_resource(draft, kernel, resource));
    }
    return {};
}

bool has_second_entry(Draft& draft, const Kernel& kernel) {
    const auto processor = draft.processor();
    const auto descriptor = descriptor_of(draft, kernel);
    return processor && (*processor)->generation == 9 && descriptor &&
           kPreloadedArguments.in(*descriptor) != 0;
}

Status add_entry_stub(Draft& draft, const Kernel& kernel) {
    const Processor& processor = *TRY(draft.processor());
    const std::span<char> descriptor = TRY(descriptor_of(draft, kernel));
    const std::string name = kernel.symbol + ".stub";
    if (draft.has_symbol(name)) {
        const auto stub = std::ranges::find(draft.symbols(), name, &NamedSymbol::name);
        if (stub != draft.symbols().end() && stub->entry.address == kernel.entry) {
            draft.report(fmt::format("{} is there already", name));
            return {};
        }
    }
    if (!kernel.entry || raw(*kernel.entry) % kInstructionWord != 0 ||
        !draft.loaded_bytes(*kernel.entry, kInstructionWord)) {
        return fail("the descriptor of {} in {} points at no code", kernel.symbol, draft.name());
    }
    const uint64_t entry_offset = draft.next_code_address(kEntryAlignment) - *kernel.descriptor;
    TRY(add_stub_code(draft, kernel, name, *kernel.entry));
    if (has_second_entry(draft, kernel)) {
        TRY(add_stub_code(draft, kernel, name + ".preloaded", *kernel.entry + kEntryAlignment));
    }
    kEntryLow.set(descriptor, entry_offset);
    kEntryHigh.set(descriptor, entry_offset >> 32);
    // A prefetch sized for the kernel would run off the end of the new segment.
    if (processor.generation >= 11) {
        constexpr uint32_t kLinesInStub = kEntryAlignment / 128;
        const Field& lines = processor.generation == 11 ? kPrefetchLinesGfx11 : kPrefetchLinesGfx12;
        lines.set(descriptor, std::min(lines.in(descriptor), kLinesInStub));
    }
    return {};
}

}  // namespace numatop::gpu
