#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "sym/dwarf/debug_info.h"

namespace numatop::sym::types {

using dwarf::EntryPlace;

// Finds entries by name or address, and says what they are called. DWARF has no index for this
// that compilers write by default, so it scans: one unit where that will do, else the module.
class Catalog {
public:
    explicit Catalog(dwarf::DebugInfo& info) : info_(info) {}

    // An attribute may be the entry's own, or that of the declaration or abstract entry behind it.
    std::string_view name_of(EntryPlace place);
    EntryPlace type_of(EntryPlace place);
    // With its namespaces, modules and classes. Empty for an entry without a name.
    std::string qualified_name(EntryPlace place);
    // Whether it belongs to the standard library of C++ or Rust.
    bool is_in_library(const EntryPlace& place);
    uint64_t language_of(const EntryPlace& place);

    // Of a record that a unit only declares. Nothing where the definitions disagree.
    EntryPlace definition_of(const EntryPlace& declaration);

    // The variable that a symbol stands for, as the unit of `user` or else the module describes it.
    EntryPlace variable_for(const Symbol& symbol, const EntryPlace& user);
    const std::map<LinkAddress, EntryPlace>& all_variables();

    size_t memory_bytes() const;

private:
    // A namespace, module or record that has entries inside it.
    struct Nest {
        dwarf::InfoOffset start{}, end{};
        uint32_t parent = UINT32_MAX;
    };
    struct UnitNames {
        std::vector<Nest> nests;  // by start
        absl::flat_hash_map<std::string, EntryPlace> externs;
    };

    template <typename Has>
    std::pair<EntryPlace, dwarf::Value> inherited(EntryPlace place, Has attribute);
    const UnitNames& names_in(const EntryPlace& place);
    EntryPlace parent_of(const EntryPlace& place);
    void scan(const EntryPlace& root, UnitNames* names);
    void note_variable(const dwarf::EntryWalk& walk, UnitNames* names);
    void scan_module();

    dwarf::DebugInfo& info_;
    std::map<const dwarf::Unit*, UnitNames> units_;
    absl::flat_hash_map<const dwarf::Unit*, uint64_t> languages_;
    std::map<LinkAddress, EntryPlace> variables_;
    absl::flat_hash_map<std::string_view, std::vector<EntryPlace>> records_;  // by bare name
    bool has_scanned_module_ = false;
    size_t bytes_ = 0;
};

}  // namespace numatop::sym::types
