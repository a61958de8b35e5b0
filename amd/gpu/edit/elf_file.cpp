#include <sys/mman.h>

#include <algorithm>
#include <memory>

#include "amd/gpu/edit/elf_document.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace numatop::gpu {
namespace {

using ElfHandle = std::unique_ptr<Elf, int (*)(Elf*)>;

constexpr uint64_t kMaxAlignment = 2 << 20;
constexpr uint64_t kMaxAddress = uint64_t{1} << 47;
constexpr size_t kMaxSegments = 1024;
constexpr size_t kMaxSectionName = 4096;

Failure libelf_failure(std::string_view action, const std::string& name) {
    return fail("cannot {} {}: {}", action, name, elf_errmsg(-1));
}

bool lies_within(uint64_t start, uint64_t size, uint64_t limit) {
    return start <= limit && size <= limit - start;
}

std::optional<size_t> segment_holding(const ElfDocument& document, const GElf_Shdr& part) {
    for (size_t index = 0; index < document.segments.size(); ++index) {
        const GElf_Phdr& segment = document.segments[index];
        if (segment.p_type != PT_LOAD) continue;
        const bool held =
            part.sh_type == SHT_NOBITS
                ? lies_within(part.sh_addr - segment.p_vaddr, part.sh_size, segment.p_memsz)
                : lies_within(part.sh_offset - segment.p_offset, part.sh_size, segment.p_filesz);
        if (held) return index;
    }
    return std::nullopt;
}

Status read_segments(Elf* elf, uint64_t file_size, ElfDocument& document) {
    document.segments.resize(document.header.e_phnum);
    for (int index = 0; GElf_Phdr & segment : document.segments) {
        if (gelf_getphdr(elf, index++, &segment) == nullptr) {
            return libelf_failure("read", document.name);
        }
        if (!lies_within(segment.p_offset, segment.p_filesz, file_size) ||
            !lies_within(segment.p_vaddr, segment.p_memsz, kMaxAddress) ||
            segment.p_align > kMaxAlignment) {
            return fail("{} has a damaged program header", document.name);
        }
    }
    GElf_Shdr& table = document.segment_table.header;
    table.sh_offset = document.header.e_phoff;
    table.sh_size = gelf_fsize(elf, ELF_T_PHDR, document.segments.size(), EV_CURRENT);
    table.sh_addralign = sizeof(uint64_t);
    if (const auto holder = table.sh_size != 0 ? segment_holding(document, table) : std::nullopt) {
        const GElf_Phdr& segment = document.segments[*holder];
        table.sh_addr = segment.p_vaddr + (table.sh_offset - segment.p_offset);
        document.segment_table.segment = holder;
    }
    return {};
}

Status read_sections(Elf* elf, std::string_view file, ElfDocument& document) {
    document.sections.emplace_back();
    uint64_t unclaimed = file.size();
    for (Elf_Scn* stored = nullptr; (stored = elf_nextscn(elf, stored)) != nullptr;) {
        ElfPart& section = document.sections.emplace_back();
        GElf_Shdr& header = section.header;
        if (gelf_getshdr(stored, &header) == nullptr) return libelf_failure("read", document.name);
        const char* name = elf_strptr(elf, document.header.e_shstrndx, header.sh_name);
        if (name == nullptr) return libelf_failure("read the section names of", document.name);
        section.name.assign(name, ::strnlen(name, kMaxSectionName));
        if ((header.sh_flags & SHF_ALLOC) != 0) section.segment = segment_holding(document, header);

        const uint64_t size = size_in_file(header);
        const GElf_Phdr* holder = section.segment ? &document.segments[*section.segment] : nullptr;
        if (holder != nullptr && header.sh_type != SHT_NOBITS &&
            header.sh_addr - holder->p_vaddr != header.sh_offset - holder->p_offset) {
            section.segment.reset();
            if (size != 0) unclaimed = 0;
        }
        if (size > unclaimed || !lies_within(header.sh_offset, size, file.size()) ||
            !lies_within(header.sh_addr, header.sh_size, kMaxAddress) ||
            header.sh_addralign > kMaxAlignment) {
            return fail("the section {} of {} is damaged", section.name, document.name);
        }
        unclaimed -= size;
        section.bytes = file.substr(header.sh_offset, size);
    }
    const size_t names = document.header.e_shstrndx;
    if (names == SHN_UNDEF || names >= document.sections.size()) {
        return fail("{} has no named sections, so it cannot be edited", document.name);
    }
    return {};
}

// Only headers and sections are written back. This blanks them in `file`, and looks at the rest.
Status check_nothing_else_is_loaded(std::string& file, const ElfDocument& document) {
    const auto blank = [&](uint64_t offset, uint64_t size) {
        if (lies_within(offset, size, file.size())) std::fill_n(file.data() + offset, size, '\0');
    };
    blank(0, document.header.e_ehsize);
    blank(document.segment_table.header.sh_offset, document.segment_table.header.sh_size);
    for (const ElfPart& part : document.sections) blank(part.header.sh_offset, part.bytes.size());
    for (const GElf_Phdr& segment : document.segments) {
        const auto loaded = std::string_view(file).substr(segment.p_offset, segment.p_filesz);
        if (segment.p_type == PT_LOAD && loaded.find_first_not_of('\0') != std::string::npos) {
            return fail("{} loads bytes that are in no section, and an edit would lose them",
                        document.name);
        }
    }
    return {};
}

// libelf writes zeros from the end of each section, even of an empty one that lies inside another.
Status check_nothing_is_overwritten(std::string_view file, const ElfDocument& document) {
    const size_t file_header_bytes = document.is_64_bit() ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    for (size_t index = 1; index < document.sections.size(); ++index) {
        const ElfPart& part = document.sections[index];
        const GElf_Shdr& header = part.header;
        const bool is_in_file_header =
            header.sh_type != SHT_NOBITS && header.sh_offset < file_header_bytes;
        if (is_in_file_header || (!part.bytes.empty() &&
                                  file.substr(header.sh_offset, part.bytes.size()) != part.bytes)) {
            return fail("the section {} of {} overlaps another part of the file", part.name,
                        document.name);
        }
    }
    return {};
}

bool describe_to_libelf(Elf* elf, ElfDocument& document) {
    elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT | ELF_F_PERMISSIVE);
    bool ok = gelf_newehdr(elf, document.header.e_ident[EI_CLASS]) != nullptr;
    if (!document.segments.empty())
        ok = ok && gelf_newphdr(elf, document.segments.size()) != nullptr;
    for (int index = 0; GElf_Phdr & segment : document.segments) {
        ok = ok && gelf_update_phdr(elf, index++, &segment) != 0;
    }
    for (size_t index = 1; ok && index < document.sections.size(); ++index) {
        ElfPart& section = document.sections[index];
        Elf_Scn* stored = elf_newscn(elf);
        Elf_Data* data = elf_newdata(stored);
        if (data == nullptr) return false;
        data->d_buf = section.bytes.data();
        data->d_size = section.bytes.size();
        ok = gelf_update_shdr(stored, &section.header) != 0;
    }
    return ok && gelf_update_ehdr(elf, &document.header) != 0;
}

}  // namespace

Result<ElfDocument> read_document(std::string bytes, std::string name) {
    elf_version(EV_CURRENT);
    ElfDocument document{.name = std::move(name)};
    const ElfHandle elf(elf_memory(bytes.data(), bytes.size()), elf_end);
    if (gelf_getehdr(elf.get(), &document.header) == nullptr) {
        return libelf_failure("read", document.name);
    }
    if (document.header.e_phnum > kMaxSegments) {
        return fail("{} has over {} segments", document.name, kMaxSegments);
    }
    TRY(read_segments(elf.get(), bytes.size(), document));
    TRY(read_sections(elf.get(), bytes, document));
    TRY(check_nothing_else_is_loaded(bytes, document));
    return document;
}

Result<std::string> write_document(ElfDocument document) {
    if (document.sections.size() >= SHN_LORESERVE) {
        return fail("{} would have {} sections; the limit is {}", document.name,
                    document.sections.size(), SHN_LORESERVE - 1);
    }
    const uint64_t size = lay_out(document);
    if (size > kMaxEditedBytes) {
        return fail("{} would grow to {}; the limit is {}", document.name, format_size(size),
                    format_size(kMaxEditedBytes));
    }
    elf_version(EV_CURRENT);
    const UniqueFd file(::memfd_create("edited", MFD_CLOEXEC));
    // libelf would not say why the file cannot have this size.
    if (!file || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
        return fail_errno("cannot write a copy of {}", document.name);
    }
    const ElfHandle elf(elf_begin(file.get(), ELF_C_WRITE, nullptr), elf_end);
    if (!describe_to_libelf(elf.get(), document) || elf_update(elf.get(), ELF_C_WRITE) < 0) {
        return libelf_failure("rewrite", document.name);
    }
    std::string bytes(size, '\0');
    TRY(read_at(file.get(), FileOffset{}, std::as_writable_bytes(std::span(bytes))));
    // libelf fills the gaps between sections last, even one that holds the program headers.
    if (!document.segments.empty()) {
        const void* table = elf64_getphdr(elf.get());
        std::memcpy(&bytes[document.header.e_phoff], table ? table : elf32_getphdr(elf.get()),
                    document.segment_table.header.sh_size);
    }
    TRY(check_nothing_is_overwritten(bytes, document));
    return bytes;
}

}  // namespace numatop::gpu
