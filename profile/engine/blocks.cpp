#include "profile/engine/blocks.h"

#include "common/base/mix.h"
#include "profile/source/allocation.h"

namespace numatop {
namespace {

constexpr size_t kMostBlocks = 4096, kMostHolders = 32;
constexpr uint64_t kTcmallocPage = 8192;

std::optional<Holder> holder_at(VirtualAddress slot, MappingTracker& mappings) {
    auto variable = mappings.space().variable_at(slot);
    if (!variable) return std::nullopt;
    const uint64_t offset = slot - variable->range.start;
    return Holder{variable->module->shared_from_this(), variable->link_start + offset,
                  std::move(variable->name), offset, variable->range.size()};
}

Block found_block(AddressRange range, Block::Evidence evidence, const MappedRegion& region) {
    const bool is_chunk = evidence == Block::Evidence::chunk;
    return {.range = range,
            .evidence = evidence,
            .object = mix(raw(range.start), is_chunk ? range.size() : 0),
            .since = region.since,
            .predates_attach = region.predates_attach,
            .has_header = is_chunk};
}

}  // namespace

const Block* Blocks::find(VirtualAddress address) const {
    const auto next = blocks_.upper_bound(address);
    if (next == blocks_.begin()) return nullptr;
    const Block& block = std::prev(next)->second;
    return block.range.contains(address) ? &block : nullptr;
}

void Blocks::add(const Block& block) {
    remove(block.range);
    if (blocks_.size() >= kMostBlocks) return;
    if (block.origin) note_start(block.range.start, block.object);
    blocks_.emplace(block.range.start, block);
}

void Blocks::note_start(VirtualAddress start, uint64_t object) {
    if (starters_.size() >= 4 * kMostBlocks) starters_.clear();
    uint64_t& starter = starters_.try_emplace(start, object).first->second;
    if (starter != object) starter = 0;
}

// One that has a site loses little by doubt, so for it an unseen past is reason enough.
bool Blocks::may_have_stale_pointers(const Block& block) const {
    const auto starter = starters_.find(block.range.start);
    return (block.origin && !knows_past_) || (starter != starters_.end() && starter->second == 0);
}

void Blocks::remove(AddressRange range) {
    const Block* first = find(range.start);
    const auto from = blocks_.lower_bound(first != nullptr ? first->range.start : range.start),
               to = blocks_.lower_bound(range.end);
    blocks_.erase(from, to);
}

// The kernel takes the top of a gap, so a new mapping is the start of what it is joined with,
// unless it fills that gap.
std::optional<Block> Blocks::note_mapping(AddressRange joined, bool may_be_large) {
    std::optional<Block> freed;
    const Block* first = find(joined.start);
    if (first != nullptr && (!first->origin || first->range.start != joined.start)) {
        if (first->origin) freed = *first;
        remove(first->range);
    }
    if (may_be_large || find(joined.start) == nullptr)
        note_start(joined.start, ++unexplained_mappings_);
    if (!may_be_large) return freed;
    for (auto it = blocks_.lower_bound(joined.start);
         it != blocks_.end() && it->first < joined.end;) {
        it = it->second.origin ? blocks_.erase(it) : std::next(it);
    }
    return freed;
}

void Blocks::note_fault(VirtualAddress address, Time time, double bytes) {
    constexpr Time kPause = std::chrono::milliseconds(100);
    Block* block = at(address);
    if (block == nullptr || block->evidence != Block::Evidence::pooled) return;
    const auto size = static_cast<double>(block->range.size());
    const bool starts_over = block->faulted_bytes > size / 2 && block->faulted.contains(address) &&
                             time - block->faulted_at > kPause;
    if (starts_over || block->faulted_bytes > 1.5 * size) return remove(block->range);
    if (block->faulted_bytes == 0) block->faulted = {address, address};
    block->faulted = {std::min(block->faulted.start, address),
                      std::max(block->faulted.end, address)};
    block->faulted_bytes += bytes;
    block->faulted_at = time;
}

void Blocks::adopt_chunk(AddressRange chunk, const MemoryReview& review, MappingTracker& mappings) {
    const MappingTracker::Entry* entry = mappings.find(chunk.start);
    if (entry == nullptr || entry->value->since > review.started) return;
    const Block* known = find(chunk.start);
    Block block = found_block(chunk, Block::Evidence::chunk, *entry->value);
    // realloc may have changed its size.
    if (known != nullptr && known->range.start == chunk.start &&
        (known->origin || known->range == chunk)) {
        block = *known;
        block.range = chunk;
        block.has_header = true;
    }
    add(block);
}

// A pointer to anywhere else in a block is a cursor, or an element.
const Block* Blocks::block_held_by(const MemoryReview::Pointer& pointer, Time seen_at) {
    const auto next = blocks_.lower_bound(pointer.value);
    if (next != blocks_.end() && next->second.since <= seen_at &&
        next->first - pointer.value < next->second.unsure_bytes &&
        raw(pointer.value) % kTcmallocPage == 0 && find(pointer.value) == nullptr) {
        Block block = next->second;
        block.range = {pointer.value, pointer.value + block.range.size() + block.unsure_bytes};
        block.unsure_bytes = 0;
        add(block);
    }
    const Block* block = find(pointer.value);
    if (block == nullptr || block->since > seen_at) return nullptr;
    const uint64_t offset = pointer.value - block->range.start;
    // jemalloc starts a block at a random cache line of its first page.
    const bool is_start =
        offset == 0 || pointer.start == block->range.start ||
        (block->evidence == Block::Evidence::pooled && offset < kSmallestPage && offset % 64 == 0);
    return is_start ? block : nullptr;
}

void Blocks::note_holders(uint64_t object, const std::set<Holder>& holders) {
    const auto [it, is_new] = holders_.try_emplace(object, holders, holders);
    if (is_new) return;
    std::erase_if(it->second.always, [&](const Holder& old) { return !holders.contains(old); });
    if (it->second.ever.size() < kMostHolders)
        it->second.ever.insert(holders.begin(), holders.end());
}

void Blocks::note_holders(const MemoryReview& review, MappingTracker& mappings) {
    absl::flat_hash_map<uint64_t, std::set<Holder>> seen;
    std::set<VirtualAddress> held;
    // A pointer may be left over from what began there before, unless it is known as this object's.
    const auto may_be_stale = [&](const Holder& holder, const Block& block) {
        const auto own = holders_.find(block.object);
        return may_have_stale_pointers(block) &&
               (own == holders_.end() || !own->second.ever.contains(holder));
    };
    for (const MemoryReview::Pointer& pointer : review.pointers) {
        const Block* block = block_held_by(pointer, review.started);
        auto holder = block != nullptr ? holder_at(pointer.slot, mappings) : std::nullopt;
        if (!holder || may_be_stale(*holder, *block)) continue;
        seen[block->object].insert(*std::move(holder));
        held.insert(block->range.start);
    }
    // A pointer to one of an object's blocks does not name the others.
    std::set<uint64_t> living;
    for (const auto& [start, block] : blocks_) {
        if (block.since <= review.started && !held.contains(start) && seen.contains(block.object))
            holders_[block.object].hold_a_part = true;
        living.insert(block.object);
    }
    if (holders_.size() >= kMostBlocks)
        absl::erase_if(holders_, [&](const auto& entry) { return !living.contains(entry.first); });
    for (const auto& [object, holders] : seen) note_holders(object, holders);
}

void Blocks::apply(const MemoryReview& review, MappingTracker& mappings, Time maps_are_from) {
    pointers_.clear();
    std::set<VirtualAddress> held;
    for (const MemoryReview::Pointer& pointer : review.pointers) {
        pointers_[pointer.value].push_back(pointer.slot);
        held.insert(pointer.start);
    }
    std::erase_if(blocks_, [&](const auto& entry) {
        const auto& [start, block] = entry;
        if (block.since > review.started) return false;
        if (block.evidence == Block::Evidence::reached && !pointers_.contains(start)) return true;
        return (block.since < maps_are_from && mappings.find(start) == nullptr) ||
               (block.has_header && std::ranges::binary_search(review.headerless, start));
    });
    // Without a name of their own, small ones are better grouped by type or first touch.
    for (const AddressRange chunk : review.chunks) {
        if (chunk.size() > kLargestSmallBlock || held.contains(chunk.start))
            adopt_chunk(chunk, review, mappings);
    }
    std::erase_if(arenas_, [&](VirtualAddress start) { return mappings.find(start) == nullptr; });
    arenas_.insert(review.arenas.begin(), review.arenas.end());
    note_holders(review, mappings);
}

void Blocks::reach(VirtualAddress pointer, VirtualAddress address, MappingTracker& mappings) {
    const AddressRange range{pointer, address + (kSmallestPage - raw(address) % kSmallestPage)};
    const Block* own = find(pointer);
    // An inner pointer leads on through the block that it lies in.
    if (own != nullptr && own->evidence != Block::Evidence::reached) return;
    for (auto it = blocks_.lower_bound(pointer); it != blocks_.end() && it->first < range.end;
         ++it) {
        if (it->second.evidence != Block::Evidence::reached) return;
    }
    const MappingTracker::Entry* entry = mappings.find(pointer);
    if (entry == nullptr || !entry->range.contains(address)) return;
    Block block =
        own != nullptr ? *own : found_block(range, Block::Evidence::reached, *entry->value);
    block.range.end = range.end;
    if (own == nullptr) {
        std::set<Holder> holders;
        for (const VirtualAddress slot : pointers_.at(pointer)) {
            if (auto holder = holder_at(slot, mappings)) holders.insert(*std::move(holder));
        }
        if (holders.empty() || may_have_stale_pointers(block)) return;
        note_holders(block.object, holders);
    }
    add(block);
}

std::set<Holder> Blocks::holders_of(uint64_t object) const {
    const auto it = holders_.find(object);
    if (it == holders_.end() || it->second.hold_a_part) return {};
    return it->second.always.empty() ? it->second.ever : it->second.always;
}

}  // namespace numatop
