#pragma once

#include <deque>

#include "sym/dwarf/unit.h"
#include "sym/elf/image.h"

namespace numatop::sym::dwarf {

// With -gsplit-dwarf a program keeps only a skeleton of each unit, with its lines. The functions
// and inlined calls lie in a .dwo file for each unit, or in one .dwp package for all.
class SplitUnits {
public:
    // Both yield the files that may be meant; a unit is taken only if it has its skeleton's id.
    struct Files {
        std::function<std::vector<ElfImage::Ptr>()> packages;
        std::function<std::vector<ElfImage::Ptr>(std::string_view directory, std::string_view name)>
            objects;
    };

    explicit SplitUnits(Files files) : files_(std::move(files)) {}

    // Null where `skeleton` is none, or its split unit is not found. Ask once for each.
    const Unit* open(const Unit& skeleton);

    size_t memory_bytes() const;

private:
    struct Package {
        LazySection index;
        Sections sections;
    };
    struct Opened {
        DwarfFile file;
        std::optional<Unit> unit;
    };

    const Unit* adopt(DwarfFile file, const Unit& skeleton);

    Files files_;
    std::optional<std::deque<Package>> packages_;
    std::deque<Opened> opened_;
};

}  // namespace numatop::sym::dwarf
