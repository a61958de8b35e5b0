#include "amd/gpu/edit/draft.h"

#include "amd/gpu/edit/encoder.h"
#include "common/base/text.h"

namespace numatop::gpu {
namespace {

// Instructions are fetched ahead, so code may not end where its memory does. This is the most that
// LLVM leaves for any target.
constexpr uint64_t kFetchAheadBytes = 1024;

}  // namespace

Result<Draft> Draft::of(const CodeObject& original) {
    const sym::ElfImage& image = *original.image;
    if (image.size() > kMaxEditedBytes) {
        return fail("{} is {}; the limit for editing is {}", image.name(),
                    format_size(image.size()), format_size(kMaxEditedBytes));
    }
    Draft draft;
    draft.original_ = &original;
    std::string bytes(text_of(TRY(image.read(FileOffset{}, image.size())).bytes()));
    draft.document_ = TRY(read_document(std::move(bytes), image.name()));
    draft.symbols_ = TRY(read_symbols(original, [](const sym::SymbolEntry&) { return true; }));
    for (const NamedSymbol& symbol : draft.symbols_) draft.symbol_names_.insert(symbol.name);
    return draft;
}

Result<const Processor*> Draft::processor() const {
    const Processor* processor = original_->target.processor;
    if (processor == nullptr || processor->resources.max_waves == 0 || processor->generation < 8) {
        return fail(
            "the kernels of {} cannot be edited: its target is {}, and we know gfx8 to "
            "gfx12",
            name(), original_->target.name);
    }
    return processor;
}

Status Draft::add_symbol(NewSymbol symbol) {
    if (!symbol_names_.insert(symbol.name).second) {
        return fail("{} already has a symbol {}", name(), symbol.name);
    }
    new_symbols_.push_back(std::move(symbol));
    return {};
}

Result<std::span<char>> Draft::loaded_bytes(LinkAddress address, size_t at_least) {
    const std::vector<sym::Section>& sections = original_->image->sections();
    for (size_t index = 0; index < std::min(sections.size(), document_.sections.size()); ++index) {
        const sym::Section& section = sections[index];
        if ((section.flags & SHF_ALLOC) == 0 || section.type != SHT_PROGBITS) continue;
        std::string& bytes = document_.sections[index].bytes;
        const uint64_t offset = address - section.address;
        if (offset < bytes.size() && at_least <= bytes.size() - offset) {
            return std::span(bytes).subspan(offset);
        }
    }
    return fail("no section of {} has {} bytes at {:#x}", name(), at_least, raw(address));
}

LinkAddress Draft::next_code_address(uint64_t alignment) const {
    if (!document_.new_code) return LinkAddress{fresh_address(document_)};
    const GElf_Shdr& code = document_.sections[*document_.new_code].header;
    return LinkAddress{round_up(code.sh_addr + code.sh_size, alignment)};
}

Status Draft::pad_new_code(uint64_t size) {
    TRY(append_to(document_, *document_.new_code, Encoder(*TRY(processor())).end_of_code(size)));
    return {};
}

Status Draft::add_code(const std::string& symbol, uint64_t alignment, std::string_view code) {
    const uint64_t address = raw(next_code_address(alignment));
    if (!document_.new_code) {
        std::string section = ".text.added";
        for (int number = 2; find_section(document_, section); ++number) {
            section = fmt::format(".text.added.{}", number);
        }
        document_.new_code = TRY(add_section(document_, section,
                                             {.sh_type = SHT_PROGBITS,
                                              .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                              .sh_addr = address,
                                              .sh_addralign = kEntryAlignment}));
    }
    const GElf_Shdr& section = document_.sections[*document_.new_code].header;
    TRY(pad_new_code(address - section.sh_addr - section.sh_size));
    const uint64_t offset = TRY(append_to(document_, *document_.new_code, code));
    return add_symbol({symbol, *document_.new_code, offset, code.size()});
}

Status Draft::read_metadata() {
    if (!metadata_.empty()) return {};
    for (const NotePlace& place : find_notes(document_, "AMDGPU", kMetadataNote)) {
        const std::string_view notes = document_.sections[place.section].bytes;
        auto top = MetadataNode::parse(notes.substr(place.contents, place.size));
        if (!top || !top->is_map()) return fail("the metadata of {} is malformed", name());
        metadata_.push_back({place, *std::move(top)});
    }
    if (metadata_.empty()) return fail("{} has no metadata note", name());
    for (MetadataNote& note : metadata_) {
        MetadataNode* kernels = note.top.find("amdhsa.kernels");
        if (kernels == nullptr) continue;
        for (MetadataNode* kernel : kernels->items()) {
            const MetadataNode* symbol = kernel->find(".symbol");
            if (symbol != nullptr) kernel_metadata_.emplace(symbol->as_text().value_or(""), kernel);
        }
    }
    return {};
}

Result<MetadataNode*> Draft::metadata() {
    TRY(read_metadata());
    return &metadata_.front().top;
}

Result<MetadataNode*> Draft::metadata_of(const Kernel& kernel) {
    TRY(read_metadata());
    const auto found = kernel_metadata_.find(kernel.symbol + ".kd");
    if (found != kernel_metadata_.end()) return found->second;
    return fail("the metadata of {} does not list the kernel {}", name(), kernel.symbol);
}

Result<Edited> Draft::finish() && {
    if (document_.new_code) TRY(pad_new_code(kFetchAheadBytes));
    // The last first, so that the places of the others hold.
    for (auto note = metadata_.rbegin(); note != metadata_.rend(); ++note) {
        TRY(replace_note(document_, note->place, note->top.packed()));
    }
    for (const auto& [symbol, entry] : symbols_) {
        if (entry.section < document_.sections.size() &&
            document_.sections[entry.section].needs_address) {
            return fail(
                "the metadata of {} would outgrow its place, and no address may move: the symbol "
                "{} lies there",
                name(), symbol);
        }
    }
    TRY(add_symbols(document_, new_symbols_));
    return Edited{TRY(write_document(std::move(document_))), std::move(report_)};
}

}  // namespace numatop::gpu
