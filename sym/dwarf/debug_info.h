#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <vector>

#include "sym/dwarf/entry_walk.h"
#include "sym/dwarf/scope_tree.h"
#include "sym/dwarf/split_units.h"
#include "sym/dwarf/unit_directory.h"
#include "sym/location.h"

namespace numatop::sym::dwarf {

// Source lines and inlined calls from DWARF 2 to 5. Nothing is read until an address is asked
// for, and then only the unit that describes it. Damage makes answers shorter, never an error.
class DebugInfo {
public:
    // Called at most once, if a name lies in the file that dwz split off.
    using OpenSupplement = std::function<Sections()>;

    DebugInfo(Sections sections, OpenSupplement open_supplement,
              SplitUnits::Files split_files = {});
    DebugInfo(const DebugInfo&) = delete;
    DebugInfo& operator=(const DebugInfo&) = delete;

    // Innermost first. Empty where no unit describes the address.
    std::vector<SourceFrame> frames_at(LinkAddress address);

    // The function whose own code, inlined calls included, holds the address.
    EntryPlace function_at(LinkAddress address);
    EntryPlace follow(const EntryPlace& from, const Value& reference);
    // The units' own entries, until the units add up to `bytes`.
    std::vector<EntryPlace> first_units(uint64_t bytes);

    size_t memory_bytes() const;

private:
    struct UnitTables {
        UnitTables(const Unit& unit, const Unit* split)
            : split(split), lines(unit), scopes(split ? *split : unit) {}
        const Unit* split;  // which has the scopes, where the unit is only a skeleton
        LineTable lines;
        ScopeTree scopes;
    };

    UnitDirectory& supplement();
    UnitTables& tables_of(const Unit& unit);
    const Unit* split_of(const Unit& unit);
    EntryPlace root_of(const Unit& unit);
    std::string_view stored_name(EntryPlace place);
    const std::string& name_of(UnitDirectory* directory, const Unit& unit, Scope& scope);

    UnitDirectory units_;
    OpenSupplement open_supplement_;
    std::optional<UnitDirectory> supplement_;
    SplitUnits split_units_;
    absl::flat_hash_map<const Unit*, const Unit*> splits_;
    absl::flat_hash_map<const Unit*, std::unique_ptr<UnitTables>> tables_;
    absl::flat_hash_map<const char*, std::unique_ptr<std::string>> demangled_;
    size_t table_bytes_ = 0;
};

}  // namespace numatop::sym::dwarf
