#include "sym/dwarf/unit_directory.h"

#include <algorithm>

namespace numatop::sym::dwarf {
namespace {

// Where the linker folded copies of a function into one, it kept the first unit's.
IntervalIndex index_favouring_the_first(std::vector<Interval> intervals,
                                        std::vector<InfoOffset>& units) {
    std::ranges::reverse(units);
    for (Interval& it : intervals) it.id = static_cast<uint32_t>(units.size()) - 1 - it.id;
    return IntervalIndex(std::move(intervals));
}

}  // namespace

const Unit* UnitDirectory::open(InfoOffset start) {
    const auto [place, is_new] = opened_.try_emplace(start);
    if (is_new) {
        const auto header = read_unit_header(file_.sections.info, start);
        if (!header || !header->is_readable) return nullptr;
        place->second = std::make_unique<Unit>(file_, *header);
    }
    return place->second.get();
}

bool UnitDirectory::find_next_unit() {
    if (boundaries_.size() > kMaxUnits) return false;
    const auto header = read_unit_header(file_.sections.info, boundaries_.back());
    if (header) boundaries_.push_back(header->end);
    return header.has_value();
}

const Unit* UnitDirectory::containing(InfoOffset entry) {
    while (boundaries_.back() <= entry) {
        if (!find_next_unit()) return nullptr;
    }
    return open(*std::prev(std::ranges::upper_bound(boundaries_, entry)));
}

std::vector<const Unit*> UnitDirectory::units_before(InfoOffset limit) {
    std::vector<const Unit*> units;
    for (size_t next = 0;
         boundaries_[next] < limit && (next + 1 < boundaries_.size() || find_next_unit()); ++next) {
        if (const Unit* unit = open(boundaries_[next])) units.push_back(unit);
    }
    return units;
}

UnitDirectory::CodeIndex UnitDirectory::index_listed_units() {
    CodeIndex index;
    std::vector<Interval> intervals;
    LazySection& section = file_.sections.aranges;
    ByteCursor sets(section.bytes_to_parse(0, section.size()));
    while (!sets.at_end() && index.units.size() < kMaxUnits) {
        const size_t start = sets.position();
        Encoding encoding;
        const uint64_t length = read_unit_length(sets, encoding);
        const size_t length_size = sets.position() - start;
        ByteCursor in(sets.take(length));
        const auto version = in.read<uint16_t>();
        const InfoOffset unit{read_sized(in, encoding.offset_size)};
        const size_t size = in.read<uint8_t>();
        const auto segment_size = in.read<uint8_t>();
        if (version != 2 || (size != 4 && size != 8) || segment_size != 0) continue;

        in.skip(-(length_size + in.position()) % (2 * size));
        while (in.remaining() >= 2 * size && intervals.size() < kMaxRows) {
            const LinkAddress address{read_sized(in, size)};
            const CodeRange range{address, address + read_sized(in, size)};
            if (!file_.sections.is_linked(range)) continue;
            intervals.push_back({range, static_cast<uint32_t>(index.units.size())});
        }
        index.units.push_back(unit);
    }
    index.intervals = index_favouring_the_first(std::move(intervals), index.units);
    return index;
}

// Clang writes no .debug_aranges, so a program may have them for some units or none.
UnitDirectory::CodeIndex UnitDirectory::index_unlisted_units() {
    std::vector<InfoOffset> listed = listed_->units;
    std::ranges::sort(listed);
    CodeIndex index;
    std::vector<Interval> intervals;
    for (size_t next = 0; next + 1 < boundaries_.size() || find_next_unit(); ++next) {
        const InfoOffset start = boundaries_[next];
        if (std::ranges::binary_search(listed, start)) continue;
        const auto header = read_unit_header(file_.sections.info, start);
        if (!header || !header->is_readable || intervals.size() >= kMaxRows) continue;
        for (const CodeRange range : Unit(file_, *header).code_ranges()) {
            intervals.push_back({range, static_cast<uint32_t>(index.units.size())});
        }
        index.units.push_back(start);
    }
    index.intervals = index_favouring_the_first(std::move(intervals), index.units);
    return index;
}

const Unit* UnitDirectory::describing(LinkAddress address) {
    if (!listed_) listed_ = index_listed_units();
    if (const auto id = listed_->intervals.find(address)) return open(listed_->units[*id]);
    if (!unlisted_) unlisted_ = index_unlisted_units();
    if (const auto id = unlisted_->intervals.find(address)) return open(unlisted_->units[*id]);
    return nullptr;
}

size_t UnitDirectory::memory_bytes() const {
    size_t total = opened_.size() * sizeof(Unit) + file_.abbreviation_bytes +
                   std::span(boundaries_).size_bytes() + file_.sections.loaded_bytes();
    for (const auto* index : {&listed_, &unlisted_}) {
        if (*index) total += (*index)->intervals.memory_bytes();
    }
    return total;
}

}  // namespace numatop::sym::dwarf
