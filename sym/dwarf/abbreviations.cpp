#include "sym/dwarf/abbreviations.h"

#include <dwarf.h>

#include <algorithm>

namespace numatop::sym::dwarf {
namespace {

// GNU's split DWARF 4 has two attributes that version 5 lacks. They take numbers that it leaves
// free.
constexpr uint8_t kSplitIdAttribute = 0xfe, kSplitRangesBaseAttribute = 0xff;

uint8_t standard_name(uint64_t name) {
    if (name == DW_AT_MIPS_linkage_name) return DW_AT_linkage_name;
    if (name == DW_AT_GNU_addr_base) return DW_AT_addr_base;
    if (name == DW_AT_GNU_dwo_name) return DW_AT_dwo_name;
    if (name == DW_AT_GNU_dwo_id) return kSplitIdAttribute;
    if (name == DW_AT_GNU_ranges_base) return kSplitRangesBaseAttribute;
    return name < kSplitIdAttribute ? static_cast<uint8_t>(name) : 0;
}

Value* field_for(Entry& entry, uint8_t name) {
    switch (name) {
    case DW_AT_name: return &entry.name;
    case DW_AT_linkage_name: return &entry.linkage_name;
    case DW_AT_abstract_origin:
    case DW_AT_specification: return &entry.origin;
    case DW_AT_low_pc: return &entry.low_pc;
    case DW_AT_high_pc: return &entry.high_pc;
    case DW_AT_ranges: return &entry.ranges;
    case DW_AT_call_file: return &entry.call_file;
    case DW_AT_call_line: return &entry.call_line;
    case DW_AT_stmt_list: return &entry.line_program;
    case DW_AT_comp_dir: return &entry.directory;
    case DW_AT_str_offsets_base: return &entry.str_offsets_base;
    case DW_AT_addr_base: return &entry.addr_base;
    case DW_AT_rnglists_base: return &entry.rnglists_base;
    case DW_AT_dwo_name: return &entry.split_file;
    case kSplitIdAttribute: return &entry.split_id;
    case kSplitRangesBaseAttribute: return &entry.split_ranges_base;
    default: return nullptr;
    }
}

Value* field_for(DataEntry& entry, uint8_t name) {
    switch (name) {
    case DW_AT_type: return &entry.type;
    case DW_AT_byte_size: return &entry.byte_size;
    case DW_AT_encoding: return &entry.encoding;
    case DW_AT_declaration: return &entry.is_declaration;
    case DW_AT_data_member_location: return &entry.member_offset;
    case DW_AT_bit_size: return &entry.bit_size;
    case DW_AT_data_bit_offset: return &entry.bit_offset;
    case DW_AT_bit_offset: return &entry.big_endian_bit_offset;
    case DW_AT_lower_bound: return &entry.lower_bound;
    case DW_AT_upper_bound: return &entry.upper_bound;
    case DW_AT_count: return &entry.count;
    case DW_AT_data_location: return &entry.data_location;
    case DW_AT_location: return &entry.location;
    case DW_AT_frame_base: return &entry.frame_base;
    case DW_AT_call_return_pc: return &entry.return_pc;
    case DW_AT_call_origin: return &entry.origin;
    case DW_AT_noreturn: return &entry.never_returns;
    case DW_AT_language: return &entry.language;
    case DW_AT_loclists_base: return &entry.loclists_base;
    default: return field_for(static_cast<Entry&>(entry), name);
    }
}

}  // namespace

Abbreviations::Abbreviations(LazySection& section, uint64_t offset, Encoding encoding)
    : encoding_(encoding) {
    if (!section.parse_at(offset, kMaxTableBytes, [&](ByteCursor& in) { parse(in); })) {
        layouts_.clear();
        attributes_.clear();
    }
    if (!std::ranges::is_sorted(layouts_, {}, &Abbreviation::code)) {
        std::ranges::sort(layouts_, {}, &Abbreviation::code);
    }
    layouts_.shrink_to_fit();
    attributes_.shrink_to_fit();
}

void Abbreviations::parse(ByteCursor& in) {
    layouts_.clear();
    attributes_.clear();
    while (const uint64_t code = in.read_uleb128()) {
        Abbreviation layout{.code = static_cast<uint32_t>(code),
                            .first_attribute = static_cast<uint32_t>(attributes_.size())};
        layout.tag = static_cast<uint16_t>(in.read_uleb128());
        layout.has_children = in.read<uint8_t>() == DW_CHILDREN_yes;
        parse_attributes(in, layout);
        layouts_.push_back(layout);
    }
}

void Abbreviations::parse_attributes(ByteCursor& in, Abbreviation& layout) {
    for (;; ++layout.attribute_count) {
        const uint64_t name = in.read_uleb128();
        const auto form = static_cast<uint16_t>(in.read_uleb128());
        if (name == 0 && form == 0) return;
        if (layout.attribute_count == kMaxAttributes) return in.invalidate();
        const auto size = fixed_size_of(form, encoding_);
        const int64_t constant = form == DW_FORM_implicit_const ? in.read_sleb128() : 0;
        attributes_.push_back({static_cast<uint32_t>(constant), form, standard_name(name),
                               size.value_or(Attribute::kVariableSize)});
        const bool stays_fixed = size && layout.size != Abbreviation::kVariableSize;
        layout.size = stays_fixed ? layout.size + *size : Abbreviation::kVariableSize;
        layout.has_code |= name == DW_AT_high_pc || name == DW_AT_ranges;
    }
}

const Abbreviation* Abbreviations::find(uint64_t code) const {
    // Compilers number them from 1 without gaps.
    if (code - 1 < layouts_.size() && layouts_[code - 1].code == code) return &layouts_[code - 1];
    const auto found = std::ranges::lower_bound(layouts_, code, {}, &Abbreviation::code);
    return found != layouts_.end() && found->code == code ? &*found : nullptr;
}

std::span<const Abbreviations::Attribute> Abbreviations::attributes_of(
    const Abbreviation& layout) const {
    return std::span(attributes_).subspan(layout.first_attribute, layout.attribute_count);
}

template <typename Attributes>
Attributes Abbreviations::read_as(ByteCursor& in, const Abbreviation& layout) const {
    Attributes entry;
    for (const Attribute& attribute : attributes_of(layout)) {
        const Value value =
            attribute.size == Attribute::kVariableSize
                ? read_value(in, attribute.form, encoding_)
                : Value{attribute.form, read_sized(in, attribute.size) + attribute.constant};
        if (Value* field = field_for(entry, attribute.name)) *field = value;
    }
    return entry;
}

Entry Abbreviations::read(ByteCursor& in, const Abbreviation& layout) const {
    return read_as<Entry>(in, layout);
}

DataEntry Abbreviations::read_data(ByteCursor& in, const Abbreviation& layout) const {
    return read_as<DataEntry>(in, layout);
}

void Abbreviations::skip(ByteCursor& in, const Abbreviation& layout) const {
    if (layout.size != Abbreviation::kVariableSize) return in.skip(layout.size);
    for (const Attribute& attribute : attributes_of(layout)) {
        if (attribute.size == Attribute::kVariableSize) {
            read_value(in, attribute.form, encoding_);
        } else {
            in.skip(attribute.size);
        }
    }
}

size_t Abbreviations::memory_bytes() const {
    return std::span(layouts_).size_bytes() + std::span(attributes_).size_bytes();
}

}  // namespace numatop::sym::dwarf
