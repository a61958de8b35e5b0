#pragma once

#include <gelf.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "common/base/result.h"

namespace numatop::gpu {

constexpr uint64_t kMaxEditedBytes = uint64_t{1} << 30;

constexpr uint64_t round_up(uint64_t amount, uint64_t unit) {
    return unit <= 1 ? amount : (amount + unit - 1) / unit * unit;
}

inline uint64_t size_in_file(const GElf_Shdr& header) {
    return header.sh_type == SHT_NOBITS ? 0 : header.sh_size;
}

// A section or, since it is placed by the same rules, the table of program headers.
struct ElfPart {
    std::string name;
    GElf_Shdr header{};
    std::string bytes;              // as in the file
    std::optional<size_t> segment;  // the PT_LOAD that holds it
    bool needs_address = false;     // it outgrew its place, and goes to the new segment
};

// An ELF file being edited. Headers are widened, and file offsets are stale until it is written.
struct ElfDocument {
    std::string name;  // for messages
    GElf_Ehdr header{};
    std::vector<GElf_Phdr> segments;
    ElfPart segment_table;
    std::deque<ElfPart> sections;    // by index; references survive additions
    std::optional<size_t> new_code;  // the section that starts the new segment

    bool is_64_bit() const { return header.e_ident[EI_CLASS] == ELFCLASS64; }
};

// elf_file.cpp: reading and writing, through libelf.
Result<ElfDocument> read_document(std::string bytes, std::string name);
Result<std::string> write_document(ElfDocument document);

// elf_layout.cpp: where things go. Code and data never change their address.

// Above everything that is loaded, on a page of its own.
uint64_t fresh_address(const ElfDocument& document);

// Fails where the section would grow into its neighbour. Only notes, to which no code refers, can
// go elsewhere.
Status replace_contents(ElfDocument& document, ElfPart& section, std::string bytes);

// Makes the new segment if one is needed, sets every file offset, and yields the file's size.
uint64_t lay_out(ElfDocument& document);

}  // namespace numatop::gpu
