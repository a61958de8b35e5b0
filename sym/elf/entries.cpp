#include "sym/elf/entries.h"

#include <algorithm>

namespace numatop::sym {
namespace {

constexpr uint64_t kMaxNameTableBytes = uint64_t{1} << 32;
constexpr uint64_t kMaxNameBytes = 1 << 20;

template <typename Sym>
SymbolEntry widened(const Sym& row, uint64_t index) {
    return {static_cast<uint32_t>(index),
            row.st_name,
            LinkAddress{row.st_value},
            row.st_size,
            static_cast<uint8_t>(ELF64_ST_TYPE(row.st_info)),
            static_cast<uint8_t>(ELF64_ST_BIND(row.st_info)),
            static_cast<uint8_t>(ELF64_ST_VISIBILITY(row.st_other)),
            row.st_shndx};
}

[[gnu::always_inline]] inline SymbolEntry read_symbol_entry(const ElfImage& image, ByteCursor& in,
                                                            uint64_t index) {
    SymbolEntry entry = image.is_64_bit() ? widened(in.read<Elf64_Sym>(), index)
                                          : widened(in.read<Elf32_Sym>(), index);
    if (image.header().e_type == ET_REL && entry.section < image.sections().size()) {
        entry.address = image.sections()[entry.section].address + raw(entry.address);
    }
    return entry;
}

size_t symbol_entry_size(const ElfImage& image) {
    return image.is_64_bit() ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

// A GNU hash table does not state the number of symbols. The last one ends the chain that starts
// highest.
Result<uint64_t> count_by_gnu_hash(const ElfImage& image, LinkAddress table) {
    struct Header {
        uint32_t buckets, first_hashed, bloom_words, bloom_shift;
    };
    const auto header = ByteCursor(TRY(image.read(table, sizeof(Header))).bytes()).read<Header>();
    if (header.buckets > kMaxSymbols) return fail("too many hash buckets");
    const LinkAddress buckets =
        table + sizeof(Header) + uint64_t{header.bloom_words} * (image.is_64_bit() ? 8 : 4);
    const Buffer starts = TRY(image.read(buckets, uint64_t{header.buckets} * 4));
    uint64_t last = 0;
    for (ByteCursor in(starts.bytes()); !in.at_end();) {
        last = std::max<uint64_t>(last, in.read<uint32_t>());
    }
    if (last < header.first_hashed) return header.first_hashed;
    const LinkAddress chains = buckets + starts.size();
    constexpr uint64_t kMaxChain = 1 << 16;
    for (const uint64_t limit = last + kMaxChain; last < limit; ++last) {
        const Buffer link = TRY(image.read(chains + (last - header.first_hashed) * 4, 4));
        if ((ByteCursor(link.bytes()).read<uint32_t>() & 1) != 0) return last + 1;
    }
    return fail("a hash chain has no end");
}

Result<uint64_t> count_dynamic_symbols(const ElfImage& image, const DynamicTags& tags) {
    if (const auto table = tags[DT_HASH]) {
        const Buffer chain_count = TRY(image.read(LinkAddress{*table} + 4, 4));
        return ByteCursor(chain_count.bytes()).read<uint32_t>();
    }
    if (const auto table = tags[DT_GNU_HASH]) return count_by_gnu_hash(image, LinkAddress{*table});
    return fail("no hash table");
}

// The bytes that a relocation fills with a symbol's address; 0 for every other kind.
size_t absolute_width(uint16_t machine, uint32_t type) {
    constexpr uint32_t kAmdGpuAbs64 = 3, kAmdGpuAbs32 = 6;
    switch (machine) {
    case EM_X86_64: return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
    case EM_386: return type == R_386_32 ? 4 : 0;
    case EM_AARCH64: return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
    case EM_AMDGPU: return type == kAmdGpuAbs64 ? 8 : type == kAmdGpuAbs32 ? 4 : 0;
    default: return 0;
    }
}

}  // namespace

std::optional<SymbolEntries> SymbolEntries::in_section(const ElfImage::Ptr& image, uint32_t type) {
    const Section* table = image->section_of_type(type);
    if (!table || table->link >= image->sections().size()) return std::nullopt;
    const Section& names = image->sections()[table->link];
    if (names.type != SHT_STRTAB) return std::nullopt;
    SymbolEntries entries;
    entries.image_ = image;
    entries.is_dynamic_ = type == SHT_DYNSYM;
    entries.entries_start_ = table->offset;
    entries.count_ = table->size / symbol_entry_size(*image);
    entries.names_ = {image, names.offset, std::min(names.size, kMaxNameTableBytes)};
    return entries;
}

std::optional<SymbolEntries> SymbolEntries::all_of(const ElfImage::Ptr& image) {
    return in_section(image, SHT_SYMTAB);
}

std::optional<SymbolEntries> SymbolEntries::dynamic_of(const ElfImage::Ptr& image) {
    if (auto entries = in_section(image, SHT_DYNSYM)) return entries;
    const DynamicTags tags(*image);
    const auto offset_of = [&](int64_t tag) {
        return tags[tag] ? image->file_offset_of(LinkAddress{*tags[tag]}) : std::nullopt;
    };
    const auto table = offset_of(DT_SYMTAB), names = offset_of(DT_STRTAB);
    const auto count = count_dynamic_symbols(*image, tags);
    if (!table || !names || !count) return std::nullopt;
    SymbolEntries entries;
    entries.image_ = image;
    entries.is_dynamic_ = true;
    entries.entries_start_ = *table;
    entries.count_ = *count;
    entries.names_ = {image, *names, std::min(tags[DT_STRSZ].value_or(0), kMaxNameTableBytes)};
    return entries;
}

Status SymbolEntries::for_each(const std::function<void(const SymbolEntry&)>& visit,
                               std::optional<LinkAddress> around) const {
    if (count_ > kMaxSymbols) {
        return fail("{} claims {} symbols; the limit is {}", image_->name(), count_, kMaxSymbols);
    }
    // In pieces that reuse one warm block of the heap.
    constexpr uint64_t kPiece = 1024;
    const size_t size = symbol_entry_size(*image_);
    for (uint64_t index = 0; index < count_;) {
        const Buffer piece = TRY(
            image_->read(entries_start_ + index * size, std::min(kPiece, count_ - index) * size));
        for (ByteCursor in(piece.bytes()); !in.at_end();) {
            const SymbolEntry entry = read_symbol_entry(*image_, in, index++);
            if (around && entry.size != 0 && *around - entry.address >= entry.size) continue;
            visit(SymbolEntry(entry));  // a copy, so that the others stay in registers
        }
    }
    return {};
}

Result<SymbolEntry> SymbolEntries::at(uint64_t index) const {
    const size_t size = symbol_entry_size(*image_);
    const Buffer row = TRY(image_->read(entries_start_ + index * size, size));
    ByteCursor in(row.bytes());
    return read_symbol_entry(*image_, in, index);
}

std::string SymbolEntries::name(uint32_t offset) {
    for (uint64_t size = 256; size <= kMaxNameBytes; size *= 8) {
        const std::string_view text = text_of(names_.at(offset, size));
        if (const size_t end = text.find('\0'); end != text.npos) return std::string(text, 0, end);
        if (text.size() < size) break;
    }
    return {};
}

bool SymbolEntries::has_name(uint32_t offset, std::string_view name) {
    const std::string_view text = text_of(names_.at(offset, name.size() + 1));
    return text.size() > name.size() && text.starts_with(name) && text.back() == '\0';
}

void for_each_relocation(const ElfImage& image, Bytes table, uint32_t type,
                         const std::function<void(const Relocation&)>& visit) {
    for (ByteCursor in(table); !in.at_end();) {
        Relocation relocation;
        if (image.is_64_bit()) {
            const auto row = in.read<Elf64_Rel>();
            relocation = {row.r_offset, static_cast<uint32_t>(ELF64_R_TYPE(row.r_info)),
                          static_cast<uint32_t>(ELF64_R_SYM(row.r_info))};
            if (type == SHT_RELA) relocation.addend = in.read<int64_t>();
        } else {
            const auto row = in.read<Elf32_Rel>();
            relocation = {row.r_offset, ELF32_R_TYPE(row.r_info), ELF32_R_SYM(row.r_info)};
            if (type == SHT_RELA) relocation.addend = in.read<int32_t>();
        }
        if (in.ok()) visit(relocation);
    }
}

Result<Buffer> relocated(const ElfImage& image, const Section& section, const Buffer& contents) {
    const auto table = std::ranges::find_if(image.sections(), [&](const Section& candidate) {
        return (candidate.type == SHT_RELA || candidate.type == SHT_REL) &&
               candidate.info == &section - image.sections().data();
    });
    const Section* symbol_section = image.section_of_type(SHT_SYMTAB);
    if (table == image.sections().end() || !symbol_section) return contents;
    const Buffer symbols = TRY(image.read(*symbol_section));
    const Buffer rows = TRY(image.read(*table));
    Buffer copy{std::string(text_of(contents.bytes()))};
    for_each_relocation(image, rows.bytes(), table->type, [&](const Relocation& relocation) {
        const size_t width = absolute_width(image.machine(), relocation.type);
        if (width == 0 || width > copy.size() || relocation.place > copy.size() - width) return;
        std::byte* place = copy.writable().data() + relocation.place;
        uint64_t stored = 0;  // all of these machines are little-endian
        std::memcpy(&stored, place, width);
        ByteCursor in(symbols.bytes());
        in.seek(relocation.symbol * symbol_entry_size(image));
        const uint64_t value = raw(read_symbol_entry(image, in, relocation.symbol).address) +
                               relocation.addend.value_or(stored);
        std::memcpy(place, &value, width);
    });
    return copy;
}

DynamicTags::DynamicTags(const ElfImage& image) {
    const Segment* segment = image.segment_of_type(PT_DYNAMIC);
    if (!segment) return;
    constexpr uint64_t kMaxBytes = 1 << 20;
    const Buffer table =
        image.read(segment->offset, std::min(segment->file_size, kMaxBytes)).value_or(Buffer{});
    for (ByteCursor in(table.bytes()); !in.at_end();) {
        const int64_t tag = image.is_64_bit() ? in.read<int64_t>() : in.read<int32_t>();
        const uint64_t value = image.is_64_bit() ? in.read<uint64_t>() : in.read<uint32_t>();
        if (tag == DT_NULL || !in.ok()) break;
        tags_.emplace_back(tag, value);
    }
}

std::optional<uint64_t> DynamicTags::operator[](int64_t tag) const {
    for (const auto& [candidate, value] : tags_) {
        if (candidate == tag) return value;
    }
    return std::nullopt;
}

}  // namespace numatop::sym
