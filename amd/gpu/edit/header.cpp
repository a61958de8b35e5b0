#include <absl/strings/ascii.h>

#include "amd/gpu/edit/draft.h"
#include "common/base/text.h"

namespace numatop::gpu {
namespace {

constexpr uint32_t kMachineBits = 0xff, kFeatureBits = 0xf00, kGenericVersionBits = 0xff000000;

struct Feature {
    std::string_view name;
    unsigned shift;  // of two bits: unsupported, any, off, on
    uint32_t bit_before_version_4;
    bool (*exists_on)(const Processor&);
};

constexpr Feature kFeatures[] = {
    {"xnack", 8, 0x100,
     [](const Processor& it) {
         return it.generation == 9 || it.name == "gfx801" || it.name == "gfx810" ||
                it.name.starts_with("gfx101") || it.name == "gfx10-1-generic" || it.is_gfx125();
     }},
    {"sramecc", 10, 0x200,
     [](const Processor& it) { return it.has_agprs() || it.name == "gfx906" || it.is_gfx125(); }},
};

Result<uint32_t> flags_for_target(std::string_view typed, unsigned version) {
    const std::string target = absl::AsciiStrToLower(std::string(trimmed(typed)));
    std::vector<std::string_view> parts = split(target, ":");
    const Processor* processor = parts.empty() ? nullptr : processor_named(parts.front());
    if (processor == nullptr) {
        return fail(
            "'{}' is not a target that we know, such as gfx90a:xnack+; --set-flags takes "
            "any number",
            typed);
    }
    uint32_t flags = processor->machine | (processor->name.ends_with("generic") ? 1U << 24 : 0);
    for (const Feature& feature : kFeatures) {
        if (!feature.exists_on(*processor)) continue;
        const bool on = std::erase(parts, fmt::format("{}+", feature.name)) > 0;
        const bool off = !on && std::erase(parts, fmt::format("{}-", feature.name)) > 0;
        flags |= version >= 4 ? (on    ? 3U
                                 : off ? 2U
                                       : 1U)
                                    << feature.shift
                              : (on ? feature.bit_before_version_4 : 0);
    }
    if (parts.size() > 1) return fail("{} cannot have the feature '{}'", processor->name, parts[1]);
    return flags;
}

}  // namespace

Status edit_header(Draft& draft, const Edits& edits) {
    GElf_Ehdr& header = draft.document().header;
    header.e_type = edits.type.value_or(header.e_type);
    header.e_flags = edits.flags.value_or(header.e_flags);
    if (edits.target.empty()) return {};

    const unsigned version = draft.original().version.value_or(0);
    const uint32_t flags = TRY(flags_for_target(edits.target, version));
    header.e_machine = EM_AMDGPU;
    if (!edits.flags) {
        header.e_flags =
            (header.e_flags & ~(kMachineBits | kFeatureBits | kGenericVersionBits)) | flags;
    } else if ((*edits.flags & kMachineBits) == 0) {
        header.e_flags |= flags;
    }
    const Target target = target_of(header.e_flags, version);
    if (!target_matches(target.name, target_of(flags, version).name)) {
        return fail(
            "the flags {:#x} mean {}, not {}; leave out one of --set-flags and --set-target",
            header.e_flags, target.name, edits.target);
    }
    if (const auto metadata = draft.metadata(); metadata && (*metadata)->find("amdhsa.target")) {
        (*metadata)->set("amdhsa.target",
                         MetadataNode::of_text("amdgcn-amd-amdhsa--" + target.name));
    }
    if (draft.original().target.processor != nullptr &&
        draft.original().target.processor != target.processor) {
        draft.report(fmt::format("the header now says {}; the code is still for {}", target.name,
                                 draft.original().target.name));
    }
    return {};
}

}  // namespace numatop::gpu
