#pragma once

#include <vector>

#include "sym/dwarf/line_table.h"
#include "sym/dwarf/unit.h"

namespace numatop::sym::dwarf {

// A function, or a call that was inlined into one.
struct Scope {
    static constexpr uint32_t kNone = UINT32_MAX;

    uint32_t entry = 0;  // from the unit's first
    uint32_t caller = kNone;
    SourceLine call_site;
    const std::string* name = nullptr;  // for the tree's user to fill, on first need
};

// The scopes of one unit that have code.
class ScopeTree {
public:
    // Of a damaged unit, the scopes before the damage remain.
    explicit ScopeTree(const Unit& unit);

    Scope* innermost_at(LinkAddress address) {
        return at(index_.find(address).value_or(Scope::kNone));
    }
    Scope* caller_of(const Scope& scope) { return at(scope.caller); }

    size_t memory_bytes() const { return std::span(scopes_).size_bytes() + index_.memory_bytes(); }

private:
    Scope* at(uint32_t index) { return index == Scope::kNone ? nullptr : &scopes_[index]; }

    std::vector<Scope> scopes_;  // callers first, so the innermost has the highest index
    IntervalIndex index_;
};

}  // namespace numatop::sym::dwarf
