#pragma once

#include <elf.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sym/elf/byte_source.h"

namespace numatop::sym {

// Limits on what a file may claim. The largest real binaries stay well below them.
constexpr uint64_t kMaxSections = 1 << 20;
constexpr uint64_t kMaxSymbols = 1 << 24;

struct Segment {
    uint32_t type = PT_NULL, flags = 0;
    FileOffset offset{};
    LinkAddress address{};
    uint64_t file_size = 0, memory_size = 0, alignment = 0;
};

struct Section {
    std::string_view name;  // lives as long as the image
    uint32_t type = SHT_NULL, link = 0, info = 0;
    uint64_t flags = 0;
    LinkAddress address{};
    FileOffset offset{};
    uint64_t size = 0, alignment = 0;

    bool contains(LinkAddress at) const { return at >= address && at - address < size; }
    bool compressed() const { return (flags & SHF_COMPRESSED) != 0 || name.starts_with(".zdebug"); }
};

struct Note {
    std::string owner;  // "GNU", "AMDGPU"
    uint32_t type = 0;
    Buffer contents;
};

// The headers of an ELF32 or ELF64 file in this machine's byte order. Everything else is read when
// asked for, and is not kept. A relocatable file's sections are laid out from address 0, code
// first, with a segment each.
class ElfImage {
public:
    using Ptr = std::shared_ptr<const ElfImage>;

    // `name` is for messages.
    static Result<Ptr> open(std::shared_ptr<ByteSource> source, std::string name);
    static Result<Ptr> open(const std::string& path);
    static Result<Ptr> from_bytes(std::string bytes, std::string name);

    const std::string& name() const { return name_; }
    uint64_t size() const { return source_->size(); }
    std::optional<uid_t> owner() const { return source_->owner(); }
    uint64_t largest_table() const { return source_->largest_table(); }
    bool is_64_bit() const { return header_.e_ident[EI_CLASS] == ELFCLASS64; }
    // Widened where the file is ELF32.
    const Elf64_Ehdr& header() const { return header_; }
    uint16_t machine() const { return header_.e_machine; }

    const std::vector<Segment>& segments() const { return segments_; }
    const std::vector<Section>& sections() const { return sections_; }
    const Segment* segment_of_type(uint32_t type) const;
    const Section* section_of_type(uint32_t type) const;
    // Null where it is missing or has no bytes in this file. ".debug_x" also finds ".zdebug_x".
    const Section* section(std::string_view name) const;

    Result<Buffer> read(FileOffset offset, uint64_t size) const;
    Result<Buffer> read(LinkAddress address, uint64_t size) const;
    // Decompressed, and with a relocatable file's debug sections relocated.
    Result<Buffer> read(const Section& section) const;

    std::vector<Note> notes() const;
    std::string build_id() const;  // raw bytes; empty where there is none

    // Through the PT_LOAD segments; nothing for bytes that are not loaded, and for .bss.
    std::optional<LinkAddress> link_address_of(FileOffset offset) const;
    std::optional<FileOffset> file_offset_of(LinkAddress address) const;
    // The PT_LOAD segment whose bytes in the file include this address.
    const Segment* segment_at(LinkAddress address) const;
    // Whether it lies in a PT_LOAD segment, .bss included.
    bool loads(LinkAddress address) const;

private:
    template <typename Ehdr, typename Phdr, typename Shdr>
    Status read_headers(Bytes start);
    template <typename Shdr>
    Status read_section_headers();
    void lay_out_relocatable();

    std::shared_ptr<ByteSource> source_;
    std::string name_;
    Elf64_Ehdr header_{};
    std::vector<Segment> segments_;
    std::vector<Section> sections_;
    Buffer section_names_;
};

// The notes in a note section, a note segment or /sys/kernel/notes.
std::vector<Note> parse_notes(const Buffer& bytes, uint64_t alignment);
std::string build_id_in(const std::vector<Note>& notes);

// The string at `offset` in a string table; empty where there is none.
std::string_view string_at(Bytes table, uint64_t offset);

}  // namespace numatop::sym
