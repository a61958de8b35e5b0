#include "sym/dwarf/unit.h"

#include <dwarf.h>

namespace numatop::sym::dwarf {

std::optional<UnitHeader> read_unit_header(LazySection& info, InfoOffset offset) {
    constexpr uint64_t kLongestHeader = 40;
    ByteCursor in(info.bytes(raw(offset), kLongestHeader));
    UnitHeader header{.start = offset};
    Encoding& encoding = header.encoding;
    const uint64_t length = read_unit_length(in, encoding);
    if (!in.ok() || length == 0 || length > info.size() - raw(offset) - in.position()) {
        return std::nullopt;
    }
    header.end = InfoOffset{raw(offset) + in.position() + length};

    encoding.version = in.read<uint16_t>();
    uint8_t kind = DW_UT_compile;
    if (encoding.version >= 5) {
        kind = in.read<uint8_t>();
        encoding.address_size = in.read<uint8_t>();
        header.abbreviations = read_sized(in, encoding.offset_size);
        if (kind == DW_UT_skeleton || kind == DW_UT_split_compile)
            header.split_id = in.read<uint64_t>();
    } else {
        header.abbreviations = read_sized(in, encoding.offset_size);
        encoding.address_size = in.read<uint8_t>();
    }
    header.first_entry = InfoOffset{raw(offset) + in.position()};
    header.is_readable = in.ok() && header.first_entry < header.end && encoding.version >= 2 &&
                         encoding.version <= 5 &&
                         (encoding.address_size == 4 || encoding.address_size == 8) &&
                         (kind == DW_UT_compile || kind == DW_UT_partial ||
                          kind == DW_UT_skeleton || kind == DW_UT_split_compile);
    return header;
}

Unit::Unit(DwarfFile& file, const UnitHeader& header, const Unit* skeleton)
    : file_(&file), header_(header), skeleton_(skeleton) {
    const auto [table, is_new] =
        file.abbreviations.try_emplace({header.abbreviations, header.encoding},
                                       file.sections.abbrev, header.abbreviations, header.encoding);
    abbreviations_ = &table->second;
    if (is_new) file.abbreviation_bytes += abbreviations_->memory_bytes();

    const Entry root = entry_at(header.first_entry);
    directory_ = root.directory;
    if (root.line_program) line_program_ = root.line_program.number;
    split_file_ = root.split_file;
    split_id_ = root.split_id ? root.split_id.number : header.split_id;
    if (skeleton != nullptr) {
        addr_base_ = skeleton->addr_base_;
        base_address_ = skeleton->base_address_;
        if (header.encoding.version < 5) {
            split_ranges_base_ =
                skeleton->entry_at(skeleton->header_.first_entry).split_ranges_base.number;
            return;
        }
        // Its tables start right after the headers of its own sections.
        const uint64_t length_size = header.encoding.offset_size == 8 ? 12 : 4;
        str_offsets_base_ = length_size + 4;
        rnglists_base_ = length_size + 8;
        return;
    }
    str_offsets_base_ = root.str_offsets_base.number;
    addr_base_ = root.addr_base.number;
    rnglists_base_ = root.rnglists_base.number;
    base_address_ = address(root.low_pc).value_or(LinkAddress{0});
}

std::vector<CodeRange> Unit::code_ranges() const {
    std::vector<CodeRange> ranges;
    read_ranges(entry_at(header_.first_entry), ranges);
    return ranges;
}

Entry Unit::entry_at(InfoOffset offset) const {
    if (offset < header_.first_entry || offset >= header_.end) return {};
    Entry entry;
    const auto parse = [&](ByteCursor& in) {
        const Abbreviation* layout = abbreviations_->find(in.read_uleb128());
        if (layout != nullptr) entry = abbreviations_->read(in, *layout);
    };
    const uint64_t limit = std::min(raw(header_.end) - raw(offset), kMaxTableBytes);
    return sections().info.parse_at(raw(offset), limit, parse) ? entry : Entry{};
}

uint64_t Unit::table_item(LazySection& section, uint64_t base, uint64_t index, size_t size) const {
    ByteCursor in(section.bytes(base + index * size, size));
    const uint64_t item = read_sized(in, size);
    return in.ok() ? item : UINT64_MAX;
}

std::string_view Unit::text(const Value& value) const {
    switch (value.form) {
    case DW_FORM_string: return {value.text, value.number};
    case DW_FORM_strp: return strings().string_at(value.number);
    case DW_FORM_line_strp: return sections().line_str.string_at(value.number);
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return strings().string_at(table_item(sections().str_offsets, str_offsets_base_,
                                              value.number, header_.encoding.offset_size));
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        if (!file_->supplement) return {};
        return file_->supplement()->sections.str.string_at(value.number);
    default: return {};
    }
}

LinkAddress Unit::indexed_address(uint64_t index) const {
    return LinkAddress{
        table_item(linked_sections().addr, addr_base_, index, header_.encoding.address_size)};
}

std::optional<LinkAddress> Unit::address(const Value& value) const {
    switch (value.form) {
    case DW_FORM_addr: return LinkAddress{value.number};
    case DW_FORM_addrx:
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index: return indexed_address(value.number);
    default: return std::nullopt;
    }
}

void Unit::read_version_4_list(ByteCursor& in, auto add) const {
    const size_t size = header_.encoding.address_size;
    const uint64_t new_base_mark = size == 4 ? UINT32_MAX : UINT64_MAX;
    for (LinkAddress base = base_address_;;) {
        const uint64_t start = read_sized(in, size);
        const uint64_t end = read_sized(in, size);
        if (start == 0 && end == 0) return;
        if (start == new_base_mark) {
            base = LinkAddress{end};
        } else {
            add({base + start, base + end});
        }
    }
}

void Unit::read_version_5_list(ByteCursor& in, bool has_locations, auto add) const {
    const auto direct = [&] { return LinkAddress{read_sized(in, header_.encoding.address_size)}; };
    const auto indexed = [&] { return indexed_address(in.read_uleb128()); };
    const auto add_sized = [&](LinkAddress start) { add({start, start + in.read_uleb128()}); };
    for (LinkAddress base = base_address_;;) {
        auto kind = in.read<uint8_t>();
        // Location lists have one more kind in the middle of the same numbering.
        if (has_locations && kind == DW_LLE_default_location) {
            in.skip(in.read_uleb128());
            continue;
        }
        if (has_locations && kind > DW_LLE_default_location) --kind;
        // The items of a braced list are evaluated in order.
        switch (kind) {
        case DW_RLE_end_of_list: return;
        case DW_RLE_base_addressx: base = indexed(); break;
        case DW_RLE_base_address: base = direct(); break;
        case DW_RLE_startx_endx: add({indexed(), indexed()}); break;
        case DW_RLE_start_end: add({direct(), direct()}); break;
        case DW_RLE_startx_length: add_sized(indexed()); break;
        case DW_RLE_start_length: add_sized(direct()); break;
        case DW_RLE_offset_pair: add({base + in.read_uleb128(), base + in.read_uleb128()}); break;
        default: return in.invalidate();
        }
    }
}

void Unit::read_split_version_4_locations(ByteCursor& in, auto add) const {
    while (const auto kind = in.read<uint8_t>()) {
        if (kind != DW_LLE_startx_length) return in.invalidate();
        const LinkAddress start = indexed_address(in.read_uleb128());
        add({start, start + in.read<uint32_t>()});
    }
}

void Unit::read_ranges(const Entry& entry, std::vector<CodeRange>& ranges) const {
    ranges.clear();
    if (entry.ranges) {
        const bool is_version_5 = header_.encoding.version >= 5;
        LazySection& section = is_version_5 ? sections().rnglists : linked_sections().ranges;
        uint64_t offset = split_ranges_base_ + entry.ranges.number;
        if (entry.ranges.form == DW_FORM_rnglistx) {
            offset = rnglists_base_ +
                     table_item(section, rnglists_base_, offset, header_.encoding.offset_size);
        }
        const auto parse = [&](ByteCursor& in) {
            ranges.clear();
            const auto add = [&](CodeRange range) { ranges.push_back(range); };
            is_version_5 ? read_version_5_list(in, false, add) : read_version_4_list(in, add);
        };
        if (!section.parse_at(offset, kMaxTableBytes, parse)) ranges.clear();
    } else if (const auto start = address(entry.low_pc)) {
        ranges.push_back({*start, address(entry.high_pc).value_or(*start + entry.high_pc.number)});
    }
    std::erase_if(ranges, [&](CodeRange range) { return !linked_sections().is_linked(range); });
}

std::vector<LocationRow> Unit::location_list(const Value& value, uint64_t base) const {
    if (!value || value.text != nullptr) return {};
    const bool is_version_5 = header_.encoding.version >= 5;
    LazySection& section = is_version_5 ? sections().loclists : sections().loc;
    uint64_t offset = value.number;
    if (value.form == DW_FORM_loclistx) {
        if (skeleton_ != nullptr) base = rnglists_base_;  // the two headers have one length
        offset = base + table_item(section, base, offset, header_.encoding.offset_size);
    }
    std::vector<LocationRow> rows;
    const auto parse = [&](ByteCursor& in) {
        rows.clear();
        const auto add = [&](CodeRange code) {
            rows.push_back({code, in.take(is_version_5 ? in.read_uleb128() : in.read<uint16_t>())});
        };
        if (is_version_5) return read_version_5_list(in, true, add);
        skeleton_ ? read_split_version_4_locations(in, add) : read_version_4_list(in, add);
    };
    if (!section.parse_at(offset, kMaxTableBytes, parse)) rows.clear();
    return rows;
}

}  // namespace numatop::sym::dwarf
