#pragma once

#include <map>
#include <memory>

#include "sym/dwarf/unit.h"

namespace numatop::sym::dwarf {

// Finds one file's units, by the code they describe or by an entry in them, and opens each once.
class UnitDirectory {
public:
    explicit UnitDirectory(DwarfFile file) : file_(std::move(file)) {}
    UnitDirectory(const UnitDirectory&) = delete;
    UnitDirectory& operator=(const UnitDirectory&) = delete;

    DwarfFile& file() { return file_; }

    const Unit* describing(LinkAddress address);
    const Unit* containing(InfoOffset entry);
    // In the order of the file, as far as they start before `limit`.
    std::vector<const Unit*> units_before(InfoOffset limit);

    size_t memory_bytes() const;

private:
    // Code ranges, each with the start of its unit.
    struct CodeIndex {
        IntervalIndex intervals;
        std::vector<InfoOffset> units;
    };

    const Unit* open(InfoOffset start);
    bool find_next_unit();
    CodeIndex index_listed_units();
    CodeIndex index_unlisted_units();

    DwarfFile file_;
    std::optional<CodeIndex> listed_, unlisted_;         // in .debug_aranges, and not
    std::vector<InfoOffset> boundaries_{InfoOffset{0}};  // as far as they have been walked
    std::map<InfoOffset, std::unique_ptr<Unit>> opened_;
};

}  // namespace numatop::sym::dwarf
