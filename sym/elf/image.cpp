#include "sym/elf/image.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "sym/elf/compression.h"
#include "sym/elf/entries.h"

namespace numatop::sym {
namespace {

constexpr uint64_t kMaxNoteBytes = 256 << 20;  // a GPU library describes every kernel in one
constexpr size_t kMaxNotes = 1 << 16;
constexpr size_t kMaxSegments = 256;

uint64_t aligned_up(uint64_t value, uint64_t alignment) {
    return alignment > 1 ? (value + alignment - 1) / alignment * alignment : value;
}

Failure about(const std::string& name, const Error& error) {
    return Failure(Error{fmt::format("cannot read {}: {}", name, error.message), error.code});
}

}  // namespace

Result<ElfImage::Ptr> ElfImage::open(std::shared_ptr<ByteSource> source, std::string name) {
    auto image = std::make_shared<ElfImage>();
    image->source_ = std::move(source);
    image->name_ = std::move(name);
    const Buffer start =
        TRY(image->read(FileOffset{}, std::min<uint64_t>(image->size(), sizeof(Elf64_Ehdr))));
    const std::string_view ident = text_of(start.bytes());
    if (ident.size() < EI_NIDENT || !ident.starts_with(ELFMAG)) {
        return Failure(Error{fmt::format("{} is not an ELF file", image->name_), ENOEXEC});
    }
    if (ident[EI_DATA] !=
        (std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB)) {
        return fail("{} is not in this machine's byte order", image->name_);
    }
    if (ident[EI_CLASS] == ELFCLASS64) {
        TRY(image->read_headers<Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr>(start.bytes()));
    } else if (ident[EI_CLASS] == ELFCLASS32) {
        TRY(image->read_headers<Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr>(start.bytes()));
    } else {
        return fail("{} is neither ELF32 nor ELF64", image->name_);
    }
    return image;
}

Result<ElfImage::Ptr> ElfImage::open(const std::string& path) {
    // Without O_NONBLOCK, opening a FIFO waits for a writer.
    UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    struct stat status{};
    if (!fd || ::fstat(fd.get(), &status) != 0) return fail_errno("cannot open {}", path);
    if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", path);
    return open(source_in_file(std::move(fd), status.st_size), path);
}

Result<ElfImage::Ptr> ElfImage::from_bytes(std::string bytes, std::string name) {
    return open(source_in_memory(Buffer(std::move(bytes))), std::move(name));
}

template <typename Ehdr, typename Phdr, typename Shdr>
Status ElfImage::read_headers(Bytes start) {
    ByteCursor in(start);
    const auto file = in.read<Ehdr>();
    if (!in.ok()) return fail("{} is cut short in its ELF header", name_);
    header_ = {{},           file.e_type,      file.e_machine, file.e_version, file.e_entry,
               file.e_phoff, file.e_shoff,     file.e_flags,   file.e_ehsize,  file.e_phentsize,
               file.e_phnum, file.e_shentsize, file.e_shnum,   file.e_shstrndx};
    std::ranges::copy(file.e_ident, header_.e_ident);
    if (file.e_phnum != 0 && file.e_phentsize != sizeof(Phdr)) {
        return fail("{} has program headers of {} bytes", name_, file.e_phentsize);
    }
    const Buffer table = TRY(read(FileOffset{file.e_phoff}, file.e_phnum * sizeof(Phdr)));
    for (ByteCursor rows(table.bytes()); !rows.at_end();) {
        const auto row = rows.read<Phdr>();
        segments_.push_back({row.p_type, row.p_flags, FileOffset{row.p_offset},
                             LinkAddress{row.p_vaddr}, row.p_filesz, row.p_memsz, row.p_align});
    }
    if (segments_.size() > kMaxSegments) {
        return fail("{} has {} segments; the limit is {}", name_, segments_.size(), kMaxSegments);
    }
    // The loader ignores section headers, so a program runs with broken ones, and keeps its names.
    if (const Status status = read_section_headers<Shdr>(); !status) {
        if (segments_.empty()) return status;
        sections_.clear();
    }
    if (file.e_type == ET_REL) lay_out_relocatable();
    return {};
}

template <typename Shdr>
Status ElfImage::read_section_headers() {
    if (header_.e_shoff == 0) return {};
    if (header_.e_shentsize != sizeof(Shdr)) {
        return fail("{} has section headers of {} bytes", name_, header_.e_shentsize);
    }
    uint64_t count = header_.e_shnum;
    if (count == 0) {  // too many for the field
        const Buffer first = TRY(read(FileOffset{header_.e_shoff}, sizeof(Shdr)));
        count = ByteCursor(first.bytes()).read<Shdr>().sh_size;
    }
    if (count == 0 || count > kMaxSections) {
        return fail("{} claims {} sections; the limit is {}", name_, count, kMaxSections);
    }
    const Buffer table = TRY(read(FileOffset{header_.e_shoff}, count * sizeof(Shdr)));
    const auto row_at = [&](uint64_t index) {
        ByteCursor rows(table.bytes());
        rows.seek(index * sizeof(Shdr));
        return rows.read<Shdr>();
    };
    const Shdr names =
        row_at(header_.e_shstrndx == SHN_XINDEX ? row_at(0).sh_link : header_.e_shstrndx);
    if (names.sh_size > kMaxSections * 256) return fail("{} has oversized section names", name_);
    if (names.sh_type == SHT_STRTAB) {
        section_names_ = TRY(read(FileOffset{names.sh_offset}, names.sh_size));
    }
    sections_.reserve(count);
    for (uint64_t index = 0; index < count; ++index) {
        const Shdr row = row_at(index);
        // Names that are ever looked for are short, and a million may share one endless string.
        const Bytes all = section_names_.bytes();
        const Bytes near = all.first(std::min<uint64_t>(all.size(), row.sh_name + uint64_t{4096}));
        sections_.push_back({string_at(near, row.sh_name), row.sh_type, row.sh_link, row.sh_info,
                             row.sh_flags, LinkAddress{row.sh_addr}, FileOffset{row.sh_offset},
                             row.sh_size, row.sh_addralign});
    }
    return {};
}

void ElfImage::lay_out_relocatable() {
    segments_.clear();
    uint64_t next = 0;
    for (const bool code : {true, false}) {
        for (Section& section : sections_) {
            if ((section.flags & SHF_ALLOC) == 0) continue;
            if (((section.flags & SHF_EXECINSTR) != 0) != code) continue;
            section.address = LinkAddress{aligned_up(next, section.alignment)};
            next = raw(section.address) + section.size;
            segments_.push_back({PT_LOAD, PF_R | (code ? PF_X : 0U), section.offset,
                                 section.address, section.type == SHT_NOBITS ? 0 : section.size,
                                 section.size, section.alignment});
        }
    }
}

const Segment* ElfImage::segment_of_type(uint32_t type) const {
    const auto it = std::ranges::find(segments_, type, &Segment::type);
    return it == segments_.end() ? nullptr : &*it;
}

const Section* ElfImage::section_of_type(uint32_t type) const {
    const auto it = std::ranges::find(sections_, type, &Section::type);
    return it == sections_.end() ? nullptr : &*it;
}

const Section* ElfImage::section(std::string_view name) const {
    const auto it = std::ranges::find_if(sections_, [&](const Section& section) {
        return section.type != SHT_NOBITS &&
               (section.name == name || (section.name.starts_with(".zdebug") && !name.empty() &&
                                         section.name.substr(2) == name.substr(1)));
    });
    return it == sections_.end() ? nullptr : &*it;
}

Result<Buffer> ElfImage::read(FileOffset offset, uint64_t size) const {
    if (const uint64_t limit = source_->largest_table(); size > limit) {
        return fail("{} has a table of {} bytes; the limit is {}", name_, size, limit);
    }
    auto bytes = source_->read(offset, size);
    if (!bytes) return about(name_, bytes.error());
    return bytes;
}

Result<Buffer> ElfImage::read(LinkAddress address, uint64_t size) const {
    const Segment* segment = segment_at(address);
    if (!segment || size > segment->file_size - (address - segment->address)) {
        return fail("{} has no {} bytes at address {:#x}", name_, size, raw(address));
    }
    return read(segment->offset + (address - segment->address), size);
}

Result<Buffer> ElfImage::read(const Section& section) const {
    if (section.type == SHT_NOBITS) return Buffer{};
    Result<Buffer> bytes = section.compressed() ? CompressedSection::read_all(*this, section)
                                                : TRY(read(section.offset, section.size));
    if (bytes && header_.e_type == ET_REL && (section.flags & SHF_ALLOC) == 0 &&
        section.type == SHT_PROGBITS) {
        bytes = relocated(*this, section, *bytes);
    }
    if (!bytes) return about(fmt::format("{} of {}", section.name, name_), bytes.error());
    return bytes;
}

std::vector<Note> ElfImage::notes() const {
    std::vector<Note> notes;
    uint64_t allowance = kMaxNoteBytes;
    const auto add = [&](FileOffset offset, uint64_t size, uint64_t alignment) {
        if (size > allowance || notes.size() >= kMaxNotes) return;
        allowance -= size;
        for (Note& note : parse_notes(read(offset, size).value_or(Buffer{}), alignment)) {
            notes.push_back(std::move(note));
        }
    };
    // Sections first: a debug file's segments may still describe the file that it came from.
    for (const Section& section : sections_) {
        if (section.type == SHT_NOTE) add(section.offset, section.size, section.alignment);
    }
    if (!notes.empty()) return notes;
    for (const Segment& segment : segments_) {
        if (segment.type == PT_NOTE) add(segment.offset, segment.file_size, segment.alignment);
    }
    return notes;
}

std::string ElfImage::build_id() const {
    const Section* own = section(".note.gnu.build-id");
    if (!own || own->size > kMaxNoteBytes) return build_id_in(notes());
    return build_id_in(parse_notes(read(own->offset, own->size).value_or(Buffer{}), 4));
}

std::optional<LinkAddress> ElfImage::link_address_of(FileOffset offset) const {
    for (const Segment& segment : segments_) {
        if (segment.type == PT_LOAD && offset >= segment.offset &&
            offset - segment.offset < segment.file_size) {
            return segment.address + (offset - segment.offset);
        }
    }
    return std::nullopt;
}

const Segment* ElfImage::segment_at(LinkAddress address) const {
    const auto it = std::ranges::find_if(segments_, [&](const Segment& segment) {
        return segment.type == PT_LOAD && address >= segment.address &&
               address - segment.address < segment.file_size;
    });
    return it == segments_.end() ? nullptr : &*it;
}

bool ElfImage::loads(LinkAddress address) const {
    return std::ranges::any_of(segments_, [&](const Segment& segment) {
        return segment.type == PT_LOAD && address - segment.address < segment.memory_size;
    });
}

std::optional<FileOffset> ElfImage::file_offset_of(LinkAddress address) const {
    const Segment* segment = segment_at(address);
    if (!segment) return std::nullopt;
    return segment->offset + (address - segment->address);
}

std::vector<Note> parse_notes(const Buffer& bytes, uint64_t alignment) {
    std::vector<Note> notes;
    ByteCursor in(bytes.bytes());
    const auto skip_padding = [&] {
        in.seek(std::min(aligned_up(in.position(), alignment == 8 ? 8 : 4), bytes.size()));
    };
    while (!in.at_end() && notes.size() < kMaxNotes) {
        const auto header = in.read<Elf64_Nhdr>();  // the same in both classes
        const std::string_view owner = text_of(in.take(header.n_namesz));
        skip_padding();
        const size_t start = in.position();
        in.skip(header.n_descsz);
        if (!in.ok()) break;
        notes.push_back({std::string(owner.substr(0, owner.find('\0'))), header.n_type,
                         bytes.slice(start, header.n_descsz)});
        skip_padding();
    }
    return notes;
}

std::string build_id_in(const std::vector<Note>& notes) {
    constexpr size_t kLongest = 64;
    for (const Note& note : notes) {
        if (note.owner == "GNU" && note.type == NT_GNU_BUILD_ID &&
            note.contents.size() <= kLongest) {
            return std::string(text_of(note.contents.bytes()));
        }
    }
    return {};
}

std::string_view string_at(Bytes table, uint64_t offset) {
    ByteCursor in(table);
    in.seek(offset);
    return in.read_c_string();
}

}  // namespace numatop::sym
