#include "profile/engine/object_summary.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "sym/elf_module.h"

namespace numatop {
namespace {

constexpr size_t kMostJoinedNames = 3, kMostRememberedHolders = 16'384;

// Compilers number their static variables, and gfortran has "__mesh_MOD_u" for "mesh::u".
std::string name_by_symbol(const Holder& holder) {
    std::string name = holder.symbol.substr(0, holder.symbol.find('.'));
    if (const size_t mark = name.find("_MOD_"); name.starts_with("__") && mark != name.npos)
        name = fmt::format("{}::{}", name.substr(2, mark - 2), name.substr(mark + 5));
    return holder.offset == 0 ? name : fmt::format("{}+{:#x}", name, holder.offset);
}

std::string without_indexes(std::string name) {
    for (size_t open = 0; (open = name.find('[', open)) != name.npos; ++open)
        name.erase(open + 1, name.find(']', open) - open - 1);
    return name;
}

// The end of one block is often the start of the next, and only its name tells such a pointer.
bool marks_an_end(const std::string& name) {
    const std::string member = name.substr(name.find_last_of(".:") + 1);
    for (const absl::string_view part : absl::StrSplit(member, '_')) {
        for (const char* word : {"End", "Limit", "Finish"}) {
            if (absl::EqualsIgnoreCase(part, word) || absl::EndsWith(part, word)) return true;
        }
    }
    return false;
}

}  // namespace

// A word that DWARF does not call a pointer is a number, or part of a table or union.
std::string HolderNames::by_dwarf(const Holder& holder) {
    if (names_.size() >= kMostRememberedHolders) names_.clear();
    const uint32_t serial = holder.module->serial();
    const auto [name, is_new] = names_.try_emplace({serial, holder.address});
    if (!is_new) return name->second;
    const auto [list, is_unread] = slots_.try_emplace(serial);
    if (is_unread) list->second = holder.module->as_elf()->pointer_slots();
    const std::vector<sym::PointerSlot>& slots = list->second;
    const auto slot = std::ranges::lower_bound(slots, holder.address - holder.offset, {},
                                               &sym::PointerSlot::address);
    const auto own =
        std::ranges::lower_bound(slots, holder.address, {}, &sym::PointerSlot::address);
    if (own != slots.end() && own->address == holder.address) return name->second = own->name;
    const bool is_described =
        slot != slots.end() && slot->address < holder.address - holder.offset + holder.symbol_bytes;
    return name->second = is_described ? "" : name_by_symbol(holder);
}

std::string HolderNames::name_of(const std::set<Holder>& holders, bool reads_dwarf) {
    std::set<std::string> names, arrays;
    for (const Holder& holder : holders) {
        const bool has_dwarf = reads_dwarf && holder.module->as_elf()->debug_image();
        const std::string name = has_dwarf ? by_dwarf(holder) : name_by_symbol(holder);
        if (name.empty() || marks_an_end(name)) continue;
        names.insert(name);
        arrays.insert(without_indexes(name));
    }
    if (arrays.size() < names.size()) names = arrays;
    return names.size() > kMostJoinedNames ? "" : fmt::to_string(fmt::join(names, "|"));
}

void complete_objects(TrackedProcess& tracked, HolderNames& names, bool reads_dwarf) {
    if (!tracked.activity || tracked.activity->objects.empty()) return;
    Activity& activity = *tracked.activity;
    for (const auto& [start, block] : tracked.objects.blocks.all()) {
        const auto row = activity.object_positions.find(block.object);
        if (row == activity.object_positions.end()) continue;
        Region& object = activity.objects[raw(row->second)];
        ObjectFacts& facts = *object.object;
        facts.bytes += block.range.size();
        if (facts.blocks.size() >= kMostListedBlocks) continue;
        const auto touches =
            tracked.first_touches.within(block.range, block.origin ? block.since : Time{});
        // Those of a block that is gone stand in only while no other has any.
        if (facts.blocks.empty() && !touches.empty()) object.first_touches.clear();
        std::ranges::copy(touches, std::back_inserter(object.first_touches));
        facts.blocks.push_back(block.range);
    }
    for (Region& object : activity.objects) {
        ObjectFacts& facts = *object.object;
        if (object.range.size() == 0) continue;
        if (facts.blocks.empty()) {
            facts.blocks = {object.range};
            facts.bytes = object.range.size();
        }
        object.range = std::ranges::max(facts.blocks, {}, &AddressRange::size);
        std::string name =
            names.name_of(tracked.objects.blocks.holders_of(object.serial), reads_dwarf);
        if (name.empty()) continue;
        object.name = std::move(name);
        facts.named_by = Naming::pointer;
    }
}

}  // namespace numatop
