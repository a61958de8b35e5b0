#include "amd/gpu/edit/edit.h"

#include <algorithm>

#include "amd/gpu/edit/draft.h"
#include "amd/gpu/object/parts.h"
#include "common/base/text.h"

namespace numatop::gpu {
namespace {

// As ROCm's OpenCL runtime sets them. In a linked object no segment would load the new section.
uint64_t flags_of_new_section(const ElfDocument& document, std::string_view name) {
    if (!document.segments.empty()) return 0;
    return name == ".text" ? SHF_ALLOC | SHF_EXECINSTR : name == ".rodata" ? SHF_ALLOC : 0;
}

Status add_bytes(Draft& draft, const AddedBytes& added) {
    ElfDocument& document = draft.document();
    auto index = find_section(document, added.section);
    const bool is_table = added.section == ".symtab" || added.section == ".strtab";
    if (!index && !is_table) {
        const uint64_t flags = flags_of_new_section(document, added.section);
        index =
            TRY(add_section(document, added.section, {.sh_type = SHT_PROGBITS, .sh_flags = flags}));
    }
    if (is_table || document.sections[*index].header.sh_type != SHT_PROGBITS ||
        (document.sections[*index].header.sh_flags & SHF_COMPRESSED) != 0) {
        return fail("the section {} of {} does not hold plain bytes; choose another name",
                    added.section, draft.name());
    }
    const uint64_t offset = TRY(append_to(document, *index, added.bytes));
    if (added.symbol.empty()) return {};
    return draft.add_symbol({added.symbol, *index, offset, added.bytes.size()});
}

Result<std::vector<Kernel>> chosen_kernels(const CodeObject& object,
                                           const std::vector<std::string>& names) {
    std::vector<Kernel> all = TRY(read_kernels(object)).all;
    if (all.empty()) return fail("{} has no kernels", object.image->name());
    std::vector<bool> is_chosen(all.size(), names.empty());
    for (const std::string& name : names) {
        const bool is_exact = std::ranges::count(all, name, &Kernel::symbol) > 0;
        bool found = false;
        for (size_t index = 0; index < all.size(); ++index) {
            const std::string& symbol = all[index].symbol;
            if (is_exact ? symbol == name : name == "all" || is_called(symbol, name)) {
                is_chosen[index] = found = true;
            }
        }
        if (!found) {
            return fail("{} has no kernel {}; `numatop codeobj kernels` lists them",
                        object.image->name(), name);
        }
    }
    std::vector<Kernel> chosen;
    for (size_t index = 0; index < all.size(); ++index) {
        if (is_chosen[index]) chosen.push_back(std::move(all[index]));
    }
    return chosen;
}

// A value is a number or a flag if it reads back as typed, so that a tag such as 007 stays text.
MetadataNode metadata_value(std::string_view text) {
    const auto number = parse_integer<int64_t>(text);
    if (number && std::to_string(*number) == text) return MetadataNode::of_number(*number);
    if (text == "true" || text == "false") return MetadataNode::of_flag(text == "true");
    const bool is_quoted = text.size() >= 2 && text.starts_with('"') && text.ends_with('"');
    return MetadataNode::of_text(is_quoted ? text.substr(1, text.size() - 2) : text);
}

Status set_metadata(MetadataNode& map, const std::string& key, std::string_view value) {
    constexpr std::string_view kAlsoStatedElsewhere[] = {".name",
                                                         ".symbol",
                                                         ".vgpr_count",
                                                         ".agpr_count",
                                                         ".sgpr_count",
                                                         ".group_segment_fixed_size",
                                                         ".private_segment_fixed_size",
                                                         ".kernarg_segment_size",
                                                         ".wavefront_size",
                                                         ".uses_dynamic_stack",
                                                         ".workgroup_processor_mode",
                                                         "amdhsa.target"};
    if (std::ranges::count(kAlsoStatedElsewhere, key) > 0) {
        return fail(
            "{} must agree with the rest of the object, so it cannot be set alone; see "
            "--vgprs, --sgprs, --lds and --set-target",
            key);
    }
    const MetadataNode* old = map.find(key);
    if (old != nullptr && (old->is_map() || old->is_array())) {
        return fail("{} is a list or a map in the metadata; only single values can be set", key);
    }
    // The runtime refuses an object in which a key that it knows has another type.
    MetadataNode node = metadata_value(value);
    if (old != nullptr && old->as_text() && !node.as_text()) node = MetadataNode::of_text(value);
    if (key.starts_with('.') && old != nullptr &&
        (old->as_count().has_value() != node.as_count().has_value() ||
         old->is_flag() != node.is_flag())) {
        return fail("{} is {} in the metadata, which '{}' is not", key,
                    old->is_flag() ? "true or false" : "a count", value);
    }
    map.set(key, std::move(node));
    return {};
}

std::string change_of(std::optional<uint32_t> before, std::optional<uint32_t> after) {
    const auto show = [](auto figure) { return figure ? std::to_string(*figure) : "-"; };
    return before == after ? show(before) : fmt::format("{} -> {}", show(before), show(after));
}

std::string occupancy_text(const Kernel& kernel) {
    return kernel.occupancy ? std::to_string(kernel.occupancy->waves) : "-";
}

// The figures after the edit are the reader's, from the bytes that are about to be written.
Status report_occupancy(const std::vector<Kernel>& chosen, const CodeObject& original,
                        Edited& edited) {
    CodeObject result = original;
    std::string bytes = edited.bytes;
    // The kernels are judged as what they are, whatever the header has been set to say.
    std::ranges::copy(stored_form_of(original.image->header().e_type),
                      &bytes[offsetof(Elf64_Ehdr, e_type)]);
    result.image = TRY(sym::ElfImage::from_bytes(std::move(bytes), "the edited object"));
    const Kernels kernels = TRY(read_kernels(result));
    absl::flat_hash_map<std::string_view, const Kernel*> by_symbol;
    for (const Kernel& kernel : kernels.all) by_symbol.emplace(kernel.symbol, &kernel);

    for (const Kernel& before : chosen) {
        const auto found = by_symbol.find(before.symbol);
        if (found == by_symbol.end())
            return fail("the edit would lose the kernel {}", before.symbol);
        const Kernel& after = *found->second;
        const KernelNeeds &was = before.needs, &is = after.needs;
        edited.report.push_back(fmt::format(
            "{}: occupancy {} -> {} waves per SIMD{}; VGPRs {}, SGPRs {}, LDS {}", before.symbol,
            occupancy_text(before), occupancy_text(after),
            after.occupancy ? fmt::format(" (limit: {})", name_of(after.occupancy->limit)) : "",
            change_of(was.vgprs, is.vgprs), change_of(was.sgprs, is.sgprs),
            change_of(was.lds_bytes, is.lds_bytes)));
        if (!after.occupancy || after.occupancy == before.occupancy) continue;
        const uint32_t simds = simds_for_workgroup(is, *original.target.processor);
        const uint32_t largest = after.occupancy->waves * simds * *is.wavefront_size;
        if (largest < is.max_workgroup_size) {
            edited.report.push_back(
                fmt::format("{}: a workgroup of more than {} work-items no longer fits",
                            before.symbol, largest));
        }
    }
    return {};
}

Status edit_code(Draft& draft, const std::vector<Kernel>& kernels, const Edits& edits) {
    if (!edits.entry_stubs && edits.patches.empty()) return {};
    if (draft.original().image->header().e_type == ET_REL || draft.document().segments.empty()) {
        return fail(
            "{} is not linked, so its code has no addresses yet; link it with ld.lld -shared",
            draft.name());
    }
    // Patches go first in the new segment, as only a short branch can reach them.
    absl::flat_hash_set<LinkAddress> patched;
    for (const Patch& patch : edits.patches) {
        if (!patched.insert(patch.address).second) {
            return fail("{:#x} is patched twice", raw(patch.address));
        }
        TRY(apply_patch(draft, patch));
    }
    if (!edits.entry_stubs) return {};
    for (const Kernel& kernel : kernels) TRY(add_entry_stub(draft, kernel));
    return {};
}

}  // namespace

Result<Edited> edit_code_object(const CodeObject& object, const Edits& edits) {
    const auto is_for_kernels = [](const auto& entry) { return entry.first.starts_with('.'); };
    const bool changes_descriptors = edits.reserve.asks_for_any() || edits.entry_stubs;
    std::vector<Kernel> kernels;
    if (changes_descriptors || !edits.kernels.empty() ||
        std::ranges::any_of(edits.metadata, is_for_kernels)) {
        kernels = TRY(chosen_kernels(object, edits.kernels));
    }

    Draft draft = TRY(Draft::of(object));
    // Sections grow first, so that new code is placed above their final ends.
    for (const AddedBytes& added : edits.additions) TRY(add_bytes(draft, added));
    for (const AddedNote& note : edits.notes) {
        TRY(add_note(draft.document(), note.owner, note.type, note.bytes));
    }
    for (const auto& entry : edits.metadata) {
        if (!is_for_kernels(entry)) {
            TRY(set_metadata(*TRY(draft.metadata()), entry.first, entry.second));
            continue;
        }
        for (const Kernel& kernel : kernels) {
            TRY(set_metadata(*TRY(draft.metadata_of(kernel)), entry.first, entry.second));
        }
    }
    if (edits.reserve.asks_for_any()) {
        for (const Kernel& kernel : kernels) TRY(raise_reservation(draft, kernel, edits.reserve));
    }
    TRY(edit_code(draft, kernels, edits));
    TRY(edit_header(draft, edits));

    Edited edited = TRY(std::move(draft).finish());
    if (changes_descriptors) TRY(report_occupancy(kernels, object, edited));
    return edited;
}

Result<CodeObject> empty_container(bool is_64_bit) {
    constexpr uint8_t kAbiOfVersion5 = 3;
    ElfDocument document = empty_document(is_64_bit, "the new container");
    document.header.e_machine = EM_AMDGPU;
    document.header.e_ident[EI_OSABI] = kHsaAbi;
    document.header.e_ident[EI_ABIVERSION] = kAbiOfVersion5;
    return CodeObject::of(
        TRY(sym::ElfImage::from_bytes(TRY(write_document(document)), document.name)));
}

}  // namespace numatop::gpu
