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
    // By offset and encoding. Many units may share one table.
    std::map<std::pair<uint64_t, Encoding>, Abbreviations> abbreviations;
    size_t abbreviation_bytes = 0;
};

struct UnitHeader {
    InfoOffset start{}, first_entry{}, end{};
    uint64_t abbreviations = 0;
    Encoding encoding;
    bool is_readable = false;  // of a version and kind that we know
};

// Nothing where even the unit's end is unknown.
std::optional<UnitHeader> read_unit_header(LazySection& info, InfoOffset offset);

// One unit of .debug_info: the context that gives its attribute values their meaning.
class Unit {
public:
    Unit(DwarfFile& file, const UnitHeader& header);

    const UnitHeader& header() const { return header_; }
    Sections& sections() const { return file_->sections; }
    const Abbreviations& abbreviations() const { return *abbreviations_; }

    // The unit's own entry.
    uint64_t line_program() const { return line_program_; }
    std::string_view directory() const { return text(directory_); }
    std::vector<CodeRange> code_ranges() const;

    // Without attributes where there is no such entry.
    Entry entry_at(InfoOffset offset) const;

    std::string_view text(const Value& value) const;

    // Replaces `ranges` with those of the entry's code that the linker kept.
    void read_ranges(const Entry& entry, std::vector<CodeRange>& ranges) const;

private:
    uint64_t table_item(LazySection& section, uint64_t base, uint64_t index, size_t size) const;
    LinkAddress indexed_address(uint64_t index) const;
    std::optional<LinkAddress> address(const Value& value) const;
    void read_version_4_ranges(ByteCursor& in, std::vector<CodeRange>& ranges) const;
    void read_version_5_ranges(ByteCursor& in, std::vector<CodeRange>& ranges) const;

    DwarfFile* file_;
    UnitHeader header_;
    const Abbreviations* abbreviations_ = nullptr;
    Value directory_;
    LinkAddress base_address_{};
    uint64_t line_program_ = UINT64_MAX;
    uint64_t str_offsets_base_ = 0, addr_base_ = 0, rnglists_base_ = 0;
};

}  // namespace numatop::sym::dwarf
