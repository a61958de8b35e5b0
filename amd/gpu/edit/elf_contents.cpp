#include "amd/gpu/edit/elf_contents.h"

#include <algorithm>

#include "sym/elf/image.h"

namespace numatop::gpu {
namespace {

constexpr std::string_view kTerminator("\0", 1);

std::optional<size_t> find_section_of_type(const ElfDocument& document, uint32_t type) {
    for (size_t index = 1; index < document.sections.size(); ++index) {
        if (document.sections[index].header.sh_type == type) return index;
    }
    return std::nullopt;
}

size_t symbol_size(const ElfDocument& document) {
    return document.is_64_bit() ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

Result<size_t> string_table_of(const ElfDocument& document, size_t symbols) {
    const ElfPart& table = document.sections[symbols];
    const size_t strings = table.header.sh_link;
    if (strings >= document.sections.size() ||
        document.sections[strings].header.sh_type != SHT_STRTAB ||
        table.bytes.size() % symbol_size(document) != 0) {
        return fail("the section {} of {} is damaged", table.name, document.name);
    }
    return strings;
}

// Tools that find a .symtab look no further, so a new one starts as a copy of .dynsym.
Result<size_t> add_symbol_table(ElfDocument& document) {
    const size_t strings = TRY(add_section(document, ".strtab", {.sh_type = SHT_STRTAB}));
    const size_t symbols = TRY(add_section(document, ".symtab",
                                           {.sh_type = SHT_SYMTAB,
                                            .sh_link = static_cast<uint32_t>(strings),
                                            .sh_info = 1,
                                            .sh_addralign = document.is_64_bit() ? 8U : 4U,
                                            .sh_entsize = symbol_size(document)}));
    if (const auto dynamic = find_section_of_type(document, SHT_DYNSYM)) {
        const size_t dynamic_strings = TRY(string_table_of(document, *dynamic));
        TRY(append_to(document, strings, document.sections[dynamic_strings].bytes));
        TRY(append_to(document, symbols, document.sections[*dynamic].bytes));
        document.sections[symbols].header.sh_info = document.sections[*dynamic].header.sh_info;
    } else {
        TRY(append_to(document, strings, kTerminator));
        TRY(append_to(document, symbols, std::string(symbol_size(document), '\0')));
    }
    return symbols;
}

template <typename Sym>
std::string stored_symbol(const ElfDocument& document, const NewSymbol& symbol, uint32_t name) {
    const GElf_Shdr& section = document.sections[symbol.section].header;
    const bool is_code = (section.sh_flags & SHF_EXECINSTR) != 0;
    Sym stored{};
    stored.st_name = name;
    stored.st_info = GELF_ST_INFO(STB_GLOBAL, is_code ? STT_FUNC : STT_OBJECT);
    stored.st_shndx = symbol.section;
    stored.st_value = section.sh_addr + symbol.offset;
    stored.st_size = symbol.size;
    return std::string(stored_form_of(stored));
}

size_t note_alignment(const ElfPart& section) {
    return section.header.sh_addralign == 8 ? 8 : 4;
}

std::string padded(std::string bytes, size_t alignment) {
    bytes.resize(round_up(bytes.size(), alignment));
    return bytes;
}

}  // namespace

ElfDocument empty_document(bool is_64_bit, std::string name) {
    ElfDocument document{.name = std::move(name)};
    GElf_Ehdr& header = document.header;
    std::memcpy(header.e_ident, ELFMAG, SELFMAG);
    header.e_ident[EI_CLASS] = is_64_bit ? ELFCLASS64 : ELFCLASS32;
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_ident[EI_VERSION] = header.e_version = EV_CURRENT;
    header.e_ehsize = is_64_bit ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    header.e_shstrndx = 1;
    ElfPart names{.name = ".shstrtab", .header = {.sh_name = 1, .sh_type = SHT_STRTAB}};
    names.bytes = '\0' + names.name + '\0';
    names.header.sh_size = names.bytes.size();
    document.sections = {ElfPart{}, names};
    return document;
}

std::optional<size_t> find_section(const ElfDocument& document, std::string_view name) {
    const auto found = std::ranges::find(document.sections, name, &ElfPart::name);
    if (found == document.sections.end()) return std::nullopt;
    return found - document.sections.begin();
}

Result<size_t> add_section(ElfDocument& document, const std::string& name, GElf_Shdr header) {
    header.sh_name = TRY(append_to(document, document.header.e_shstrndx, name + '\0'));
    header.sh_addralign = std::max<uint64_t>(header.sh_addralign, 1);
    document.sections.push_back({name, header});
    return document.sections.size() - 1;
}

Result<uint64_t> append_to(ElfDocument& document, size_t section, std::string_view bytes) {
    ElfPart& part = document.sections[section];
    const uint64_t start = part.bytes.size();
    TRY(replace_contents(document, part, std::move(part.bytes.append(bytes))));
    return start;
}

Status add_symbols(ElfDocument& document, const std::vector<NewSymbol>& symbols) {
    if (symbols.empty()) return {};
    const auto existing = find_section_of_type(document, SHT_SYMTAB);
    const size_t table = existing ? *existing : TRY(add_symbol_table(document));
    const size_t strings = TRY(string_table_of(document, table));
    const auto store = document.is_64_bit() ? stored_symbol<Elf64_Sym> : stored_symbol<Elf32_Sym>;
    for (const NewSymbol& symbol : symbols) {
        const uint64_t name = TRY(append_to(document, strings, symbol.name + '\0'));
        TRY(append_to(document, table, store(document, symbol, name)));
    }
    return {};
}

std::vector<NotePlace> find_notes(const ElfDocument& document, std::string_view owner,
                                  uint32_t type) {
    std::vector<NotePlace> places;
    for (size_t index = 1; index < document.sections.size(); ++index) {
        const ElfPart& section = document.sections[index];
        if (section.header.sh_type != SHT_NOTE) continue;
        const sym::Buffer copy(section.bytes);
        size_t start = 0;
        for (const sym::Note& note : sym::parse_notes(copy, note_alignment(section))) {
            const size_t contents = note.contents.bytes().data() - copy.bytes().data();
            if (note.owner == owner && note.type == type) {
                places.push_back({index, start, contents, note.contents.size()});
            }
            start = round_up(contents + note.contents.size(), note_alignment(section));
        }
    }
    return places;
}

Status replace_note(ElfDocument& document, const NotePlace& place, std::string_view contents) {
    ElfPart& section = document.sections[place.section];
    const size_t alignment = note_alignment(section);
    std::string bytes = section.bytes;
    bytes.replace(place.contents, round_up(place.size, alignment),
                  padded(std::string(contents), alignment));
    const Elf64_Word size = contents.size();
    bytes.replace(place.start + offsetof(GElf_Nhdr, n_descsz), sizeof(size), stored_form_of(size));
    return replace_contents(document, section, std::move(bytes));
}

Status add_note(ElfDocument& document, const std::string& owner, uint32_t type,
                std::string_view contents) {
    if (!find_notes(document, owner, type).empty()) {
        return fail("{} already has the note {}:{}; choose another type", document.name, owner,
                    type);
    }
    // A loaded .note has no room to grow, and would have to move.
    auto index = find_section(document, ".note");
    const std::string name = index && document.sections[*index].segment ? ".note.added" : ".note";
    index = find_section(document, name);
    if (!index) index = TRY(add_section(document, name, {.sh_type = SHT_NOTE, .sh_addralign = 4}));
    const ElfPart& section = document.sections[*index];
    const size_t alignment = note_alignment(section);
    if (section.header.sh_type != SHT_NOTE || section.bytes.size() % alignment != 0) {
        return fail("the section {} of {} does not hold whole notes", name, document.name);
    }
    const GElf_Nhdr header{static_cast<Elf64_Word>(owner.size() + 1),
                           static_cast<Elf64_Word>(contents.size()), type};
    TRY(append_to(document, *index,
                  padded(std::string(stored_form_of(header)) + owner + '\0', alignment) +
                      padded(std::string(contents), alignment)));
    return {};
}

}  // namespace numatop::gpu
