#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sym/dwarf/abbreviations.h"
#include "sym/dwarf/interval_index.h"

namespace numatop::sym::dwarf {

enum class InfoOffset : uint64_t {};  // in .debug_info

// One file's DWARF. dwz moves what several files have in common into a supplementary one.
struct DwarfFile {
    Sections sections;
    std::function<DwarfFile*()> supplement;  // null in the supplementary file itself
    LazySection* shared_strings = nullptr;   // the units of a .dwp file have one .debug_str
    // By offset and encoding. Many units may share one table.
    std::map<std::pair<uint64_t, Encoding>, Abbreviations> abbreviations;
    size_t abbreviation_bytes = 0;
};

struct UnitHeader {
    InfoOffset start{}, first_entry{}, end{};
    uint64_t abbreviations = 0;
    uint64_t split_id = 0;  // version 5: what a skeleton and its split unit share
    Encoding encoding;
    bool is_readable = false;  // of a version and kind that we know
};

// Nothing where even the unit's end is unknown.
std::optional<UnitHeader> read_unit_header(LazySection& info, InfoOffset offset);

// Where a variable is while the pc is in `code`. An empty range stands for the moment before the
// instruction at its start.
struct LocationRow {
    CodeRange code;
    Bytes expression;
};

// One unit of .debug_info: the context that gives its attribute values their meaning.
class Unit {
public:
    // A split unit lies in a .dwo or .dwp file, and takes its addresses from its skeleton.
    Unit(DwarfFile& file, const UnitHeader& header, const Unit* skeleton = nullptr);

    const UnitHeader& header() const { return header_; }
    Sections& sections() const { return file_->sections; }
    const Abbreviations& abbreviations() const { return *abbreviations_; }

    // The unit's own entry.
    uint64_t line_program() const { return line_program_; }
    std::string_view directory() const { return text(directory_); }
    std::vector<CodeRange> code_ranges() const;
    // The .dwo file of a skeleton, as the compiler was told it; else empty.
    std::string_view split_file() const { return text(split_file_); }
    uint64_t split_id() const { return split_id_; }

    // Without attributes where there is no such entry.
    Entry entry_at(InfoOffset offset) const;

    std::string_view text(const Value& value) const;

    // Replaces `ranges` with those of the entry's code that the linker kept.
    void read_ranges(const Entry& entry, std::vector<CodeRange>& ranges) const;

    // `base` is the unit's DW_AT_loclists_base. Empty where the value names no list.
    std::vector<LocationRow> location_list(const Value& value, uint64_t base) const;

    LinkAddress indexed_address(uint64_t index) const;
    std::optional<LinkAddress> address(const Value& value) const;

private:
    LazySection& strings() const {
        return file_->shared_strings ? *file_->shared_strings : sections().str;
    }
    Sections& linked_sections() const { return skeleton_ ? skeleton_->sections() : sections(); }
    uint64_t table_item(LazySection& section, uint64_t base, uint64_t index, size_t size) const;
    // Lists of ranges and of locations are alike. `add` reads what follows a location's range.
    void read_version_4_list(ByteCursor& in, auto add) const;
    void read_version_5_list(ByteCursor& in, bool has_locations, auto add) const;
    void read_split_version_4_locations(ByteCursor& in, auto add) const;

    DwarfFile* file_;
    UnitHeader header_;
    const Abbreviations* abbreviations_ = nullptr;
    const Unit* skeleton_;
    Value directory_, split_file_;
    uint64_t split_id_ = 0, split_ranges_base_ = 0;
    LinkAddress base_address_{};
    uint64_t line_program_ = UINT64_MAX;
    uint64_t str_offsets_base_ = 0, addr_base_ = 0, rnglists_base_ = 0;
};

}  // namespace numatop::sym::dwarf
