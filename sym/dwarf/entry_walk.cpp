#include "sym/dwarf/entry_walk.h"

namespace numatop::sym::dwarf {
namespace {

// The bytes from the entry to the end of its unit.
uint64_t bytes_from(const EntryPlace& place) {
    if (!place) return 0;
    const UnitHeader& header = place.unit->header();
    const bool is_inside = place.offset >= header.first_entry && place.offset < header.end;
    return is_inside ? raw(header.end) - raw(place.offset) : 0;
}

}  // namespace

TaggedEntry read_entry(const EntryPlace& place) {
    const uint64_t limit = std::min(bytes_from(place), kMaxTableBytes);
    if (limit == 0) return {};
    TaggedEntry entry;
    const Abbreviations& abbreviations = place.unit->abbreviations();
    const auto parse = [&](ByteCursor& in) {
        const Abbreviation* layout = abbreviations.find(in.read_uleb128());
        if (layout != nullptr) entry = {abbreviations.read_data(in, *layout), layout->tag};
    };
    if (!place.unit->sections().info.parse_at(raw(place.offset), limit, parse)) entry = {};
    return entry;
}

EntryWalk::EntryWalk(const EntryPlace& top) : place_(top), start_(top.offset) {
    const uint64_t size = bytes_from(top);
    if (size == 0 || size > kMaxUnitBytes || !top.unit->sections().info.may_parse()) return;
    in_ = ByteCursor(top.unit->sections().info.bytes(raw(start_), size));
}

EntryWalk::~EntryWalk() {
    if (place_) place_.unit->sections().info.count_parsed(in_.position());
}

bool EntryWalk::next() {
    while (!in_.at_end()) {
        const Abbreviations& abbreviations = place_.unit->abbreviations();
        if (const Abbreviation* last = std::exchange(layout_, nullptr)) {
            abbreviations.skip(in_, *last);
            if (last->has_children) ++depth_;
            if (depth_ == 0 || depth_ > kMaxNesting) return false;
        }
        place_.offset = InfoOffset{raw(start_) + in_.position()};
        const uint64_t code = in_.read_uleb128();
        if (code == 0) {
            if (depth_ <= 1) return false;
            --depth_;
            continue;
        }
        layout_ = abbreviations.find(code);
        if (layout_ == nullptr) return false;
        if (depth_ > deepest_wanted_) continue;
        deepest_wanted_ = SIZE_MAX;
        return true;
    }
    return false;
}

DataEntry EntryWalk::read() const {
    ByteCursor in = in_;
    DataEntry entry = place_.unit->abbreviations().read_data(in, *layout_);
    if (!in.ok()) entry = {};
    return entry;
}

}  // namespace numatop::sym::dwarf
