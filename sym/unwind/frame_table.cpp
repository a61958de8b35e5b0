#include "sym/unwind/frame_table.h"

#include <dwarf.h>

#include <algorithm>

namespace numatop::sym {
namespace {

constexpr uint64_t kMaxFrameTableBytes = uint64_t{1} << 30;
constexpr uint64_t kMaxFunctionEntryBytes = 1 << 20;
constexpr uint64_t kMaxCommonEntryBytes = 1024;
constexpr size_t kMaxCommonEntries = 4096;  // kept at a time

struct HeaderRow {
    int32_t function, entry;  // both from the start of the header
};

}  // namespace

FrameTable FrameTable::eh_frame_of(const ElfImage::Ptr& image) {
    FrameTable table;
    table.is_64_bit_ = image->is_64_bit();
    if (const Section* section = image->section(".eh_frame")) {
        table.entries_ = {image, section->offset, std::min(section->size, kMaxFrameTableBytes)};
        table.entries_address_ = section->address;
    }
    if (table.use_header(image)) table.index_.emplace();
    return table;
}

FrameTable FrameTable::debug_frame_of(const ElfImage::Ptr& image) {
    FrameTable table;
    table.is_eh_frame_ = false;
    const Section* section = image ? image->section(".debug_frame") : nullptr;
    if (!section || section->size > kMaxFrameTableBytes) return table;
    table.is_64_bit_ = image->is_64_bit();
    table.entries_ = ImageRange(image->read(*section).value_or(Buffer{}));
    return table;
}

bool FrameTable::use_header(const ElfImage::Ptr& image) {
    const Segment* header = image->segment_of_type(PT_GNU_EH_FRAME);
    if (!header) return false;
    const Buffer start =
        image->read(header->offset, std::min<uint64_t>(header->file_size, 32)).value_or(Buffer{});
    ByteCursor in(start.bytes());
    const auto [version, entries_encoding, count_encoding, row_encoding] =
        in.read<std::array<uint8_t, 4>>();
    const LinkAddress entries{read_pointer(in, entries_encoding, header->address)};
    const Segment* segment = image->segment_at(entries);
    if (!in.ok() || version != 1 || !segment) return false;
    if (entries_.size() == 0) {  // no section headers: it ends somewhere within its segment
        const uint64_t skipped = entries - segment->address;
        entries_ = {image, segment->offset + skipped,
                    std::min(segment->file_size - skipped, kMaxFrameTableBytes)};
        entries_address_ = entries;
    }
    const uint64_t count = read_pointer(in, count_encoding, header->address);
    if (!in.ok() || row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || count == 0 ||
        count > kMaxSymbols) {
        return false;
    }
    header_address_ = header->address;
    header_rows_ = {image, header->offset + in.position(), count * sizeof(HeaderRow)};
    return true;
}

void FrameTable::build_index() {
    entries_.load_all();
    index_.emplace();
    for (uint64_t offset = 0; index_->size() < kMaxSymbols;) {
        const auto record = record_at(offset);
        if (!record) break;
        // The linker leaves the entries of discarded functions in .debug_frame, at address 0.
        if (const auto entry = entry_at(offset);
            entry && entry->range.size() != 0 && raw(entry->range.start) != 0) {
            index_->push_back({entry->range.start, offset});
        }
        offset = record->end;
    }
    std::ranges::sort(*index_, {}, &IndexRow::start);
}

std::optional<uint64_t> FrameTable::search(LinkAddress address) {
    if (!index_) build_index();
    if (const auto it = std::ranges::upper_bound(*index_, address, {}, &IndexRow::start);
        it != index_->begin()) {
        return std::prev(it)->offset;
    }
    std::optional<uint64_t> found;
    for (uint64_t low = 0, high = header_rows_.size() / sizeof(HeaderRow); low < high;) {
        const uint64_t middle = (low + high) / 2;
        const auto row = ByteCursor(header_rows_.at(middle * sizeof(HeaderRow), sizeof(HeaderRow)))
                             .read<HeaderRow>();
        if (header_address_ + static_cast<uint64_t>(row.function) > address) {
            high = middle;
        } else {
            found = header_address_ + static_cast<uint64_t>(row.entry) - entries_address_;
            low = middle + 1;
        }
    }
    return found;
}

std::optional<FrameTable::Record> FrameTable::record_at(uint64_t offset) {
    ByteCursor in(entries_.at(offset, 20));
    uint64_t length = in.read<uint32_t>();
    const bool is_long = length == UINT32_MAX;
    if (is_long) length = in.read<uint64_t>();
    const uint64_t id_offset = offset + in.position();
    const bool id_is_long = is_long && !is_eh_frame_;
    const uint64_t id = id_is_long ? in.read<uint64_t>() : in.read<uint32_t>();
    Record record{.body = offset + in.position(), .end = id_offset + length};
    if (!in.ok() || length > entries_.size() - id_offset || record.end < record.body) return {};
    if (is_eh_frame_ && id != 0) record.common = id_offset - id;
    if (!is_eh_frame_ && id != (id_is_long ? UINT64_MAX : UINT32_MAX)) record.common = id;
    return record;
}

const CommonFrameEntry* FrameTable::common_at(uint64_t offset) {
    if (commons_.size() >= kMaxCommonEntries) commons_.clear();
    const auto [it, is_new] = commons_.try_emplace(offset);
    if (const auto record = is_new ? record_at(offset) : std::nullopt;
        record && !record->common && record->end - record->body <= kMaxCommonEntryBytes) {
        it->second = parse_common(entries_.at(record->body, record->end - record->body));
    }
    return it->second ? &*it->second : nullptr;
}

std::optional<CommonFrameEntry> FrameTable::parse_common(Bytes body) const {
    ByteCursor in(body);
    CommonFrameEntry common;
    const auto version = in.read<uint8_t>();
    const std::string_view augmentation = in.read_c_string();
    if (version >= 4) in.skip(2);  // the sizes of an address and a segment
    common.code_alignment = in.read_uleb128();
    common.data_alignment = in.read_sleb128();
    common.return_address_column = version == 1 ? in.read<uint8_t>() : in.read_uleb128();
    common.has_augmentation_data = augmentation.starts_with('z');
    ByteCursor data(in.take(common.has_augmentation_data ? in.read_uleb128() : 0));
    for (const char letter : augmentation) {
        switch (letter) {
        case 'R': common.pointer_encoding = data.read<uint8_t>(); break;
        case 'S': common.is_signal_frame = true; break;
        case 'L': data.skip(1); break;
        case 'P': read_pointer(data, data.read<uint8_t>() & 0x0f, {}); break;
        case 'z':
        case 'B':
        case 'G': break;
        default: return std::nullopt;
        }
    }
    common.instructions = text_of(in.rest());
    return in.ok() && data.ok() ? std::optional(std::move(common)) : std::nullopt;
}

std::optional<FrameTable::FunctionEntry> FrameTable::entry_at(uint64_t offset) {
    const auto record = record_at(offset);
    if (!record || !record->common || record->end - record->body > kMaxFunctionEntryBytes)
        return {};
    const CommonFrameEntry* common = common_at(*record->common);
    if (!common) return std::nullopt;
    ByteCursor in(entries_.at(record->body, record->end - record->body));
    const LinkAddress start{
        read_pointer(in, common->pointer_encoding, entries_address_ + record->body)};
    const uint64_t size = read_pointer(in, common->pointer_encoding & 0x0f, {});
    if (common->has_augmentation_data) in.skip(in.read_uleb128());
    if (!in.ok()) return std::nullopt;
    return FunctionEntry{{start, start + size}, common, in.rest()};
}

uint64_t FrameTable::read_pointer(ByteCursor& in, uint8_t encoding,
                                  LinkAddress cursor_start) const {
    uint64_t value = 0;
    if ((encoding & 0xf0) == DW_EH_PE_pcrel) {
        value = raw(cursor_start) + in.position();
    } else if ((encoding & 0xf0) != DW_EH_PE_absptr) {
        in.invalidate();
    }
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr: value += is_64_bit_ ? in.read<uint64_t>() : in.read<uint32_t>(); break;
    case DW_EH_PE_uleb128: value += in.read_uleb128(); break;
    case DW_EH_PE_sleb128: value += in.read_sleb128(); break;
    case DW_EH_PE_udata2: value += in.read<uint16_t>(); break;
    case DW_EH_PE_sdata2: value += in.read<int16_t>(); break;
    case DW_EH_PE_udata4: value += in.read<uint32_t>(); break;
    case DW_EH_PE_sdata4: value += in.read<int32_t>(); break;
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: value += in.read<uint64_t>(); break;
    default: in.invalidate();
    }
    return is_64_bit_ ? value : static_cast<uint32_t>(value);
}

std::optional<FrameTable::FunctionEntry> FrameTable::entry_around(LinkAddress address) {
    const auto offset = search(address);
    const auto entry = offset ? entry_at(*offset) : std::nullopt;
    return entry && entry->range.contains(address) ? entry : std::nullopt;
}

std::optional<Range<LinkAddress>> FrameTable::function_at(LinkAddress address) {
    const auto entry = entry_around(address);
    return entry ? std::optional(entry->range) : std::nullopt;
}

std::optional<UnwindRule> FrameTable::rule_at(LinkAddress address,
                                              const UnwindRegisters& registers) {
    const auto entry = entry_around(address);
    if (!entry) return std::nullopt;
    // A damaged entry cuts the stack: this code is not known to keep a frame pointer.
    return run_frame_program(*entry->common, entry->instructions, registers, entry->range.start,
                             address)
        .value_or(UnwindRule{});
}

size_t FrameTable::memory_bytes() const {
    return entries_.memory_bytes() + header_rows_.memory_bytes() +
           (index_ ? index_->capacity() * sizeof(IndexRow) : 0);
}

}  // namespace numatop::sym
