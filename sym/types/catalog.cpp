#include "sym/types/catalog.h"

#include <dwarf.h>

#include "sym/demangle.h"
#include "sym/dwarf/storage.h"
#include "sym/types/limits.h"

namespace numatop::sym::types {
namespace {

using dwarf::DataEntry;
using dwarf::read_entry;

bool is_record_tag(uint16_t tag) {
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool is_c(uint64_t language) {
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

}  // namespace

template <typename Has>
std::pair<EntryPlace, dwarf::Value> Catalog::inherited(EntryPlace place, Has attribute) {
    for (size_t step = 0; step < dwarf::kMaxReferenceChain && place; ++step) {
        const DataEntry entry = read_entry(place);
        if (entry.*attribute) return {place, entry.*attribute};
        place = info_.follow(place, entry.origin);
    }
    return {};
}

std::string_view Catalog::name_of(EntryPlace place) {
    const auto [owner, name] = inherited(place, &DataEntry::name);
    return owner ? owner.unit->text(name).substr(0, kMaxTypeNameBytes) : "";
}

EntryPlace Catalog::type_of(EntryPlace place) {
    const auto [owner, type] = inherited(place, &DataEntry::type);
    return owner ? info_.follow(owner, type) : EntryPlace{};
}

uint64_t Catalog::language_of(const EntryPlace& place) {
    if (!place) return 0;
    const auto [it, is_new] = languages_.try_emplace(place.unit);
    if (is_new) it->second = read_entry(place.root()).language.number;
    return it->second;
}

EntryPlace Catalog::parent_of(const EntryPlace& place) {
    if (!place || is_c(language_of(place))) return {};
    const std::vector<Nest>& nests = names_in(place).nests;
    const auto after = std::ranges::lower_bound(nests, place.offset, {}, &Nest::start);
    for (auto at = static_cast<uint32_t>(after - nests.begin() - 1); at != UINT32_MAX;
         at = nests[at].parent) {
        if (place.offset < nests[at].end) return {place.directory, place.unit, nests[at].start};
    }
    return {};
}

std::string Catalog::qualified_name(EntryPlace place) {
    std::string name;
    for (size_t depth = 0; depth < kMaxTypeDepth && place; ++depth) {
        const std::string_view part = name_of(place);
        if (name.size() + part.size() > kMaxTypeNameBytes || (depth == 0 && part.empty())) break;
        if (!part.empty()) name = name.empty() ? part : fmt::format("{}::{}", part, name);
        // A definition may lie outside the namespace that holds its declaration.
        for (size_t step = 0; step < dwarf::kMaxReferenceChain; ++step) {
            const EntryPlace origin = info_.follow(place, read_entry(place).origin);
            if (!origin) break;
            place = origin;
        }
        place = parent_of(place);
    }
    return name;
}

bool Catalog::is_in_library(const EntryPlace& place) {
    const std::string name = qualified_name(place);
    if (name.starts_with("std::") || name.starts_with("__gnu_cxx::")) return true;
    // Rust's slices are records too.
    return (name.starts_with("core::") || name.starts_with("alloc::") || name.starts_with('&')) &&
           language_of(place) == DW_LANG_Rust;
}

void Catalog::note_variable(const dwarf::EntryWalk& walk, UnitNames* names) {
    const DataEntry entry = walk.read();
    const dwarf::Unit& unit = *walk.place().unit;
    if (names != nullptr && entry.is_declaration) {
        const std::string_view name =
            unit.text(entry.linkage_name ? entry.linkage_name : entry.name);
        if (name.size() > kMaxTypeNameBytes) return;
        names->externs.emplace(demangle(std::string(name)), walk.place());
        bytes_ += sizeof(std::string) + sizeof(EntryPlace) + name.size();
    }
    for (const dwarf::Storage& storage : storage_of(entry.location.block(), unit)) {
        if (storage.base != dwarf::Storage::Base::zero || storage.piece_size != 0 ||
            storage.holds != dwarf::Storage::Holds::address || storage.offset <= 0) {
            continue;
        }
        variables_.emplace(LinkAddress(storage.offset), walk.place());
    }
}

// With `names` it gathers those of one unit; without, the records for the whole module.
void Catalog::scan(const EntryPlace& root, UnitNames* names) {
    std::vector<std::pair<uint32_t, size_t>> open;  // nests, with their depths
    for (dwarf::EntryWalk walk(root); walk.next();) {
        for (; !open.empty() && open.back().second >= walk.depth(); open.pop_back()) {
            names->nests[open.back().first].end = walk.place().offset;
        }
        const uint16_t tag = walk.tag();
        if (tag == DW_TAG_variable) note_variable(walk, names);
        // Its variables repeat those of the abstract function.
        if (tag == DW_TAG_inlined_subroutine) walk.skip_children();
        if (!walk.has_children()) continue;
        if (names == nullptr) {
            if (!is_record_tag(tag) || walk.read().is_declaration) continue;
            const std::string_view name = name_of(walk.place());
            if (name.empty()) continue;
            records_[name].push_back(walk.place());
            bytes_ += sizeof(EntryPlace);
        } else if (is_record_tag(tag) || tag == DW_TAG_namespace || tag == DW_TAG_module) {
            names->nests.push_back({walk.place().offset, root.unit->header().end,
                                    open.empty() ? UINT32_MAX : open.back().first});
            open.emplace_back(names->nests.size() - 1, walk.depth());
            bytes_ += sizeof(Nest);
        }
    }
}

const Catalog::UnitNames& Catalog::names_in(const EntryPlace& place) {
    const auto [it, is_new] = units_.try_emplace(place.unit);
    if (is_new) scan(place.root(), &it->second);
    return it->second;
}

void Catalog::scan_module() {
    if (std::exchange(has_scanned_module_, true)) return;
    for (const EntryPlace& root : info_.first_units(kMaxScannedBytes)) scan(root, nullptr);
}

EntryPlace Catalog::definition_of(const EntryPlace& declaration) {
    constexpr size_t kMaxCompared = 64;
    scan_module();
    const auto candidates = records_.find(name_of(declaration));
    if (candidates == records_.end()) return {};
    const std::string name = qualified_name(declaration);
    EntryPlace found;
    for (const EntryPlace& candidate :
         std::span(candidates->second).first(std::min(candidates->second.size(), kMaxCompared))) {
        if (qualified_name(candidate) != name) continue;
        if (!found) found = candidate;
        if (read_entry(candidate).byte_size.number != read_entry(found).byte_size.number) return {};
    }
    return found;
}

EntryPlace Catalog::variable_for(const Symbol& symbol, const EntryPlace& user) {
    const UnitNames& names = names_in(user);
    if (!variables_.contains(symbol.start)) {
        if (const auto it = names.externs.find(symbol.name); it != names.externs.end()) {
            return it->second;
        }
        scan_module();
    }
    const auto it = variables_.find(symbol.start);
    return it == variables_.end() ? EntryPlace{} : it->second;
}

const std::map<LinkAddress, EntryPlace>& Catalog::all_variables() {
    scan_module();
    return variables_;
}

size_t Catalog::memory_bytes() const {
    constexpr size_t kBytesPerNode = 64;
    return bytes_ + (variables_.size() + records_.size() + units_.size()) * kBytesPerNode;
}

}  // namespace numatop::sym::types
