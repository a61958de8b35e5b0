#include "sym/dwarf/debug_info.h"

#include <dwarf.h>

#include "sym/demangle.h"

namespace numatop::sym::dwarf {

DebugInfo::DebugInfo(Sections sections, OpenSupplement open_supplement,
                     SplitUnits::Files split_files)
    : units_({std::move(sections), [this] { return &supplement().file(); }}),
      open_supplement_(std::move(open_supplement)),
      split_units_(std::move(split_files)) {}

UnitDirectory& DebugInfo::supplement() {
    if (!supplement_) supplement_.emplace(DwarfFile{open_supplement_()});
    return *supplement_;
}

const Unit* DebugInfo::split_of(const Unit& unit) {
    const auto [it, is_new] = splits_.try_emplace(&unit);
    if (is_new) it->second = split_units_.open(unit);
    return it->second;
}

EntryPlace DebugInfo::root_of(const Unit& unit) {
    const Unit* split = split_of(unit);
    return split ? EntryPlace{nullptr, split}.root() : EntryPlace{&units_, &unit}.root();
}

DebugInfo::UnitTables& DebugInfo::tables_of(const Unit& unit) {
    std::unique_ptr<UnitTables>& tables = tables_[&unit];
    if (!tables) {
        tables = std::make_unique<UnitTables>(unit, split_of(unit));
        table_bytes_ +=
            sizeof(UnitTables) + tables->lines.memory_bytes() + tables->scopes.memory_bytes();
    }
    return *tables;
}

EntryPlace DebugInfo::follow(const EntryPlace& from, const Value& reference) {
    const InfoOffset offset{reference.number};
    switch (reference.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        return {from.directory, from.unit,
                InfoOffset{raw(from.unit->header().start) + reference.number}};
    case DW_FORM_ref_addr:
        if (from.directory == nullptr) return {nullptr, from.unit, offset};
        return {from.directory, from.directory->containing(offset), offset};
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt: return {&supplement(), supplement().containing(offset), offset};
    default: return {};
    }
}

// An inlined call refers to an abstract function, and that to its declaration. Any of them may
// have the linkage name, which unlike the plain one carries the class and the parameters.
std::string_view DebugInfo::stored_name(EntryPlace place) {
    std::string_view plain_name;
    for (size_t step = 0; step < kMaxReferenceChain && place.unit != nullptr; ++step) {
        const Entry entry = place.unit->entry_at(place.offset);
        const std::string_view linkage_name = place.unit->text(entry.linkage_name);
        if (!linkage_name.empty()) return linkage_name;
        if (plain_name.empty()) plain_name = place.unit->text(entry.name);
        place = follow(place, entry.origin);
    }
    return plain_name;
}

const std::string& DebugInfo::name_of(UnitDirectory* directory, const Unit& unit, Scope& scope) {
    if (scope.name != nullptr) return *scope.name;
    const InfoOffset entry{raw(unit.header().first_entry) + scope.entry};
    const std::string_view stored = stored_name({directory, &unit, entry});
    std::unique_ptr<std::string>& name = demangled_[stored.empty() ? nullptr : stored.data()];
    if (!name) {
        name = std::make_unique<std::string>(demangle(std::string(stored)));
        table_bytes_ += sizeof(std::string) + name->capacity();
    }
    scope.name = name.get();
    return *name;
}

std::vector<SourceFrame> DebugInfo::frames_at(LinkAddress address) {
    const Unit* unit = units_.describing(address);
    if (unit == nullptr) return {};
    auto& [split, lines, scopes] = tables_of(*unit);
    std::optional<SourceLine> source = lines.find(address);
    Scope* scope = scopes.innermost_at(address);
    if (scope == nullptr) {
        if (!source) return {};
        return {{.file = lines.path_of(source->file), .line = source->line}};
    }
    std::vector<SourceFrame> frames;
    for (; scope != nullptr; scope = scopes.caller_of(*scope)) {
        const std::string& name =
            split ? name_of(nullptr, *split, *scope) : name_of(&units_, *unit, *scope);
        frames.push_back(
            {name, source ? lines.path_of(source->file) : "", source ? source->line : 0});
        source = scope->call_site;
    }
    return frames;
}

EntryPlace DebugInfo::function_at(LinkAddress address) {
    const Unit* unit = units_.describing(address);
    if (unit == nullptr) return {};
    ScopeTree& scopes = tables_of(*unit).scopes;
    const Scope* scope = scopes.innermost_at(address);
    if (scope == nullptr) return {};
    while (const Scope* caller = scopes.caller_of(*scope)) scope = caller;
    EntryPlace place = root_of(*unit);
    place.offset = InfoOffset{raw(place.offset) + scope->entry};
    return place;
}

std::vector<EntryPlace> DebugInfo::first_units(uint64_t bytes) {
    std::vector<EntryPlace> roots;
    const auto add = [&](EntryPlace root) {
        const uint64_t size = raw(root.unit->header().end) - raw(root.unit->header().start);
        if (size <= bytes) roots.push_back(root);
        bytes -= std::min(size, bytes);
    };
    for (const Unit* unit : units_.units_before(InfoOffset{bytes})) {
        if (bytes > 0) add(root_of(*unit));
    }
    for (const Unit* unit : supplement().units_before(InfoOffset{bytes})) {
        add(EntryPlace{&supplement(), unit}.root());
    }
    return roots;
}

size_t DebugInfo::memory_bytes() const {
    return table_bytes_ + units_.memory_bytes() + split_units_.memory_bytes() +
           (supplement_ ? supplement_->memory_bytes() : 0);
}

}  // namespace numatop::sym::dwarf
