#pragma once

#include "sym/dwarf/unit_directory.h"

namespace numatop::sym::dwarf {

// Names one entry, or none.
struct EntryPlace {
    UnitDirectory* directory = nullptr;  // null for a split unit
    const Unit* unit = nullptr;
    InfoOffset offset{};

    explicit operator bool() const { return unit != nullptr; }
    EntryPlace root() const { return {directory, unit, unit->header().first_entry}; }

    bool operator==(const EntryPlace&) const = default;
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const EntryPlace& place) {
        return Hash::combine(std::move(hash), place.unit, place.offset);
    }
};

struct TaggedEntry : DataEntry {
    uint16_t tag = 0;  // 0 where there is no such entry
};

TaggedEntry read_entry(const EntryPlace& place);

// Visits an entry and all below it, in the order of the file. It ends early at damage.
class EntryWalk {
public:
    explicit EntryWalk(const EntryPlace& top);
    EntryWalk(const EntryWalk&) = delete;
    EntryWalk& operator=(const EntryWalk&) = delete;
    ~EntryWalk();

    bool next();
    void skip_children() { deepest_wanted_ = depth_; }

    uint16_t tag() const { return layout_->tag; }
    bool has_children() const { return layout_->has_children; }
    size_t depth() const { return depth_; }  // 0 for the top
    const EntryPlace& place() const { return place_; }
    DataEntry read() const;

private:
    EntryPlace place_;
    InfoOffset start_;
    ByteCursor in_;  // after the current entry's code
    const Abbreviation* layout_ = nullptr;
    size_t depth_ = 0, deepest_wanted_ = SIZE_MAX;
};

}  // namespace numatop::sym::dwarf
