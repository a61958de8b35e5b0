#pragma once

#include <vector>

#include "sym/dwarf/form.h"
#include "sym/dwarf/lazy_section.h"

namespace numatop::sym::dwarf {

// The attributes that say where code lies and what it is called.
struct Entry {
    Value name, linkage_name;
    Value origin;  // the abstract instance or declaration that has the names
    Value low_pc, high_pc, ranges;
    Value call_file, call_line;
    Value line_program, directory, str_offsets_base, addr_base, rnglists_base;  // of a unit
    Value split_file, split_id, split_ranges_base;  // of a skeleton unit
};

// With those that describe types, variables and calls.
struct DataEntry : Entry {
    Value type, byte_size, encoding, is_declaration;
    Value member_offset, bit_size, bit_offset, big_endian_bit_offset;
    Value lower_bound, upper_bound, count, data_location;
    Value location, frame_base;
    Value return_pc, never_returns;
    Value language, loclists_base;  // of a unit
};

// The layout that the entries with one code share.
struct Abbreviation {
    static constexpr uint16_t kVariableSize = UINT16_MAX;

    uint32_t code = 0;
    uint32_t first_attribute = 0;
    uint16_t tag = 0;
    uint16_t size = 0;  // of the attributes together
    uint8_t attribute_count = 0;
    bool has_children = false;
    bool has_code = false;
};

// One unit's abbreviations, prepared so that the many entries of no interest are skipped quickly.
class Abbreviations {
public:
    // Empty where the table is damaged.
    Abbreviations(LazySection& section, uint64_t offset, Encoding encoding);

    const Abbreviation* find(uint64_t code) const;

    // All start after the entry's code.
    Entry read(ByteCursor& in, const Abbreviation& layout) const;
    DataEntry read_data(ByteCursor& in, const Abbreviation& layout) const;
    void skip(ByteCursor& in, const Abbreviation& layout) const;

    size_t memory_bytes() const;

private:
    struct Attribute {
        static constexpr uint8_t kVariableSize = UINT8_MAX;

        uint32_t constant = 0;  // DW_FORM_implicit_const; we need none that is wider
        uint16_t form = 0;
        uint8_t name = 0;  // 0 stands for those of no interest
        uint8_t size = 0;
    };

    template <typename Attributes>
    Attributes read_as(ByteCursor& in, const Abbreviation& layout) const;
    void parse(ByteCursor& in);
    void parse_attributes(ByteCursor& in, Abbreviation& layout);
    std::span<const Attribute> attributes_of(const Abbreviation& layout) const;

    Encoding encoding_;
    std::vector<Abbreviation> layouts_;  // by code
    std::vector<Attribute> attributes_;
};

}  // namespace numatop::sym::dwarf
