// Addresses are fixed, and file offsets are free. What needs a new address goes into one new
// segment above all others: new code first, then notes that outgrew their place, then the table of
// program headers, which has no room for one more where it is.
//
// ROCm's loader needs no more: it finds the program headers through e_phoff, takes the image's size
// from the last PT_LOAD, and copies every PT_LOAD into one block of code memory. libamd_comgr finds
// the metadata through PT_NOTE, which follows the note.
#include <algorithm>

#include "amd/gpu/edit/elf_document.h"

namespace numatop::gpu {
namespace {

constexpr uint64_t kSegmentAlignment = 4096;

std::vector<ElfPart*> parts_of(ElfDocument& document) {
    std::vector<ElfPart*> parts;
    for (size_t index = 1; index < document.sections.size(); ++index) {
        parts.push_back(&document.sections[index]);
    }
    if (!document.segments.empty()) parts.push_back(&document.segment_table);
    return parts;
}

uint64_t room_for(ElfDocument& document, const ElfPart& section) {
    const uint64_t start = section.header.sh_addr, end = start + section.header.sh_size;
    uint64_t limit = UINT64_MAX;
    for (const ElfPart* other : parts_of(document)) {
        const bool has_address = other->segment || (other->header.sh_flags & SHF_ALLOC) != 0;
        if (other != &section && has_address && other->header.sh_addr >= end) {
            limit = std::min(limit, other->header.sh_addr);
        }
    }
    for (const GElf_Phdr& segment : document.segments) {
        if (segment.p_type == PT_LOAD && segment.p_vaddr > start) {
            limit = std::min(limit, segment.p_vaddr);
        }
    }
    return limit - start;
}

// Gives each note section a PT_NOTE of its own size, which can then follow it.
void split_note_segments(ElfDocument& document) {
    for (size_t index = 0, count = document.segments.size(); index < count; ++index) {
        const GElf_Phdr whole = document.segments[index];
        if (whole.p_type != PT_NOTE) continue;
        for (const ElfPart& section : document.sections) {
            const uint64_t inside = section.header.sh_offset - whole.p_offset;
            if (section.header.sh_type != SHT_NOTE || inside >= whole.p_filesz ||
                section.header.sh_size == 0) {
                continue;
            }
            GElf_Phdr& own =
                inside == 0 ? document.segments[index] : document.segments.emplace_back(whole);
            own.p_offset = section.header.sh_offset;
            own.p_filesz = own.p_memsz = section.header.sh_size;
        }
    }
}

void add_new_segment(ElfDocument& document) {
    GElf_Phdr segment{.p_type = PT_LOAD, .p_flags = PF_R, .p_align = kSegmentAlignment};
    segment.p_vaddr = fresh_address(document);
    if (document.new_code) {
        ElfPart& code = document.sections[*document.new_code];
        code.needs_address = true;
        segment.p_vaddr = code.header.sh_addr;
        segment.p_flags |= PF_X;
    }
    ElfPart& table = document.segment_table;
    table.needs_address = true;
    table.header.sh_size = (document.segments.size() + 1) *
                           (document.is_64_bit() ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));

    std::vector<ElfPart*> parts = parts_of(document);
    std::ranges::stable_partition(
        parts, [](const ElfPart* part) { return (part->header.sh_flags & SHF_EXECINSTR) != 0; });
    uint64_t end = segment.p_vaddr;
    for (ElfPart* part : parts) {
        if (!part->needs_address) continue;
        part->segment = document.segments.size();
        part->header.sh_addr = round_up(end, part->header.sh_addralign);
        end = part->header.sh_addr + part->header.sh_size;
    }
    segment.p_paddr = segment.p_vaddr;
    segment.p_filesz = segment.p_memsz = end - segment.p_vaddr;
    segment.p_offset = kSegmentAlignment;
    document.segments.push_back(segment);
}

// Each keeps its offset if it can. Yields the end of the last.
uint64_t place_loaded_segments(ElfDocument& document) {
    uint64_t end = 0;
    for (GElf_Phdr& segment : document.segments) {
        if (segment.p_type != PT_LOAD) continue;
        if (segment.p_offset < end) {
            segment.p_offset += round_up(end - segment.p_offset, segment.p_align);
        }
        end = segment.p_offset + segment.p_filesz;
    }
    return std::max<uint64_t>(end, document.header.e_ehsize);
}

}  // namespace

uint64_t fresh_address(const ElfDocument& document) {
    uint64_t end = 0;
    for (const GElf_Phdr& segment : document.segments) {
        if (segment.p_type == PT_LOAD) end = std::max(end, segment.p_vaddr + segment.p_memsz);
    }
    for (const ElfPart& section : document.sections) {
        if ((section.header.sh_flags & SHF_ALLOC) == 0) continue;
        end = std::max(end, section.header.sh_addr + section.header.sh_size);
    }
    return round_up(end, kSegmentAlignment);
}

Status replace_contents(ElfDocument& document, ElfPart& section, std::string bytes) {
    const bool is_note = section.header.sh_type == SHT_NOTE;
    if (section.segment && bytes.size() > section.header.sh_size) {
        const uint64_t room = room_for(document, section);
        if (bytes.size() <= room) {
            GElf_Phdr& segment = document.segments[*section.segment];
            const uint64_t end = section.header.sh_addr + bytes.size() - segment.p_vaddr;
            segment.p_filesz = std::max(segment.p_filesz, end);
            segment.p_memsz = std::max(segment.p_memsz, end);
        } else if (is_note) {
            section.needs_address = true;
        } else {
            return fail(
                "the section {} of {} has room for {} more bytes, not {}, and no address "
                "may move; use a new section",
                section.name, document.name, room - section.header.sh_size,
                bytes.size() - section.header.sh_size);
        }
    }
    const bool resized = std::exchange(section.header.sh_size, bytes.size()) != bytes.size();
    if (is_note && resized) split_note_segments(document);
    section.bytes = std::move(bytes);
    return {};
}

uint64_t lay_out(ElfDocument& document) {
    std::vector<ElfPart*> parts = parts_of(document);
    // The other kinds of segment follow the part that they start with.
    std::vector<std::pair<size_t, const ElfPart*>> followers;
    for (size_t index = 0; index < document.segments.size(); ++index) {
        const GElf_Phdr& segment = document.segments[index];
        const auto first = std::ranges::find_if(parts, [&](const ElfPart* part) {
            return part->header.sh_offset == segment.p_offset && part->header.sh_size != 0 &&
                   part->header.sh_type != SHT_NOBITS;
        });
        if (segment.p_type != PT_LOAD && segment.p_filesz != 0 && first != parts.end()) {
            followers.emplace_back(index, *first);
        }
    }
    if (document.new_code || document.segments.size() != document.header.e_phnum ||
        std::ranges::any_of(parts, &ElfPart::needs_address)) {
        add_new_segment(document);
    }

    uint64_t end = place_loaded_segments(document);
    std::ranges::stable_sort(parts, {}, [](const ElfPart* part) {
        return part->header.sh_offset - 1;  // new sections have 0, and go last
    });
    for (ElfPart* part : parts) {
        GElf_Shdr& header = part->header;
        if (part->segment) {
            const GElf_Phdr& segment = document.segments[*part->segment];
            const uint64_t inside = header.sh_addr - segment.p_vaddr;
            header.sh_offset = segment.p_offset + std::min(inside, segment.p_filesz);
        } else {
            if (header.sh_offset < end) header.sh_offset = round_up(end, header.sh_addralign);
            end = header.sh_offset + size_in_file(header);
        }
    }
    for (const auto& [index, part] : followers) {
        GElf_Phdr& segment = document.segments[index];
        segment.p_offset = part->header.sh_offset;
        segment.p_vaddr = segment.p_paddr = part->header.sh_addr;
        if (segment.p_type == PT_PHDR) segment.p_filesz = segment.p_memsz = part->header.sh_size;
    }

    GElf_Ehdr& header = document.header;
    header.e_phnum = document.segments.size();
    header.e_phoff = document.segment_table.header.sh_offset;
    header.e_shnum = document.sections.size();
    header.e_shoff = round_up(end, document.is_64_bit() ? 8 : 4);
    return header.e_shoff +
           header.e_shnum * (document.is_64_bit() ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
}

}  // namespace numatop::gpu
