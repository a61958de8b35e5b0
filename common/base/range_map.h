#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "common/base/ids.h"

namespace numatop {

// Of two ranges that overlap.
constexpr AddressRange common_part(AddressRange left, AddressRange right) {
    return {std::max(left.start, right.start), std::min(left.end, right.end)};
}

// Disjoint address ranges, each with a value. As with mmap, a new range cuts a hole in those that
// it overlaps. It suits a process that forks: a copy costs nothing, and the first change after it
// copies one block of entries and the list of blocks.
template <typename Value>
class RangeMap {
public:
    struct Entry {
        AddressRange range;
        Value value;
    };

    // Pointers last until the next change.
    const Entry* first_ending_after(VirtualAddress address) const {
        const auto [block, index] = position_after(address);
        return block < blocks_->size() ? &(*(*blocks_)[block])[index] : nullptr;
    }

    const Entry* last_ending_by(VirtualAddress address) const {
        const auto [block, index] = position_after(address);
        if (index > 0) return &(*(*blocks_)[block])[index - 1];
        return block > 0 ? &(*blocks_)[block - 1]->back() : nullptr;
    }

    const Entry* find(VirtualAddress address) const {
        const Entry* entry = first_ending_after(address);
        return entry && entry->range.start <= address ? entry : nullptr;
    }

    void erase(AddressRange range) {
        for (const Entry* next = nullptr;
             (next = first_ending_after(range.start)) && next->range.start < range.end;) {
            const Entry old = *next;
            const auto [block, index] = position_after(range.start);
            Block& entries = own_block(block);
            entries.erase(entries.begin() + index);
            --size_;
            if (entries.empty()) blocks_->erase(blocks_->begin() + block);
            if (old.range.start < range.start) insert({{old.range.start, range.start}, old.value});
            if (old.range.end > range.end) insert({{range.end, old.range.end}, old.value});
        }
    }

    void assign(AddressRange range, Value value) {
        if (range.start >= range.end) return;
        erase(range);
        insert({range, std::move(value)});
    }

    // In address order.
    void for_each_overlapping(AddressRange range, auto visit) const {
        for (auto [block, index] = position_after(range.start); block < blocks_->size();
             ++block, index = 0) {
            for (const Entry& entry : std::span(*(*blocks_)[block]).subspan(index)) {
                if (entry.range.start >= range.end) return;
                visit(entry);
            }
        }
    }
    void for_each(auto visit) const {
        for_each_overlapping({VirtualAddress{0}, VirtualAddress{UINT64_MAX}}, visit);
    }

    size_t size() const { return size_; }
    void clear() { *this = {}; }

private:
    using Block = std::vector<Entry>;  // never empty
    using Blocks = std::vector<std::shared_ptr<Block>>;
    static constexpr size_t kBlockEntries = 128;

    std::pair<size_t, size_t> position_after(VirtualAddress address) const {
        const auto block = std::ranges::upper_bound(
            *blocks_, address, {}, [](const auto& entries) { return entries->back().range.end; });
        if (block == blocks_->end()) return {blocks_->size(), 0};
        const auto entry = std::ranges::upper_bound(**block, address, {},
                                                    [](const Entry& e) { return e.range.end; });
        return {block - blocks_->begin(), entry - (*block)->begin()};
    }

    void own_list() {
        if (blocks_.use_count() > 1) blocks_ = std::make_shared<Blocks>(*blocks_);
    }

    Block& own_block(size_t index) {
        own_list();
        auto& block = (*blocks_)[index];
        if (block.use_count() > 1) block = std::make_shared<Block>(*block);
        return *block;
    }

    void insert(Entry entry) {
        ++size_;
        own_list();
        if (blocks_->empty()) return blocks_->push_back(std::make_shared<Block>(Block{entry}));
        auto [block, index] = position_after(entry.range.start);
        if (block == blocks_->size()) index = (*blocks_)[--block]->size();
        Block& entries = own_block(block);
        entries.insert(entries.begin() + index, std::move(entry));
        if (entries.size() <= kBlockEntries) return;
        const auto middle = entries.begin() + kBlockEntries / 2;
        auto upper = std::make_shared<Block>(middle, entries.end());
        entries.erase(middle, entries.end());
        blocks_->insert(blocks_->begin() + block + 1, std::move(upper));
    }

    std::shared_ptr<Blocks> blocks_ = std::make_shared<Blocks>();
    size_t size_ = 0;
};

}  // namespace numatop
