#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <vector>

namespace numatop {

// A stable sort by a 64-bit key, several times as quick as one that compares. The time grows with
// the number of bits in which the keys differ. `spare` is only room to work in.
template <typename Item, typename KeyOf>
void radix_sort(std::vector<Item>& items, std::vector<Item>& spare, KeyOf key_of) {
    constexpr int kDigitBits = 11;
    constexpr size_t kDigits = size_t{1} << kDigitBits, kFewItems = 256;
    if (std::ranges::is_sorted(items, {}, key_of)) return;
    if (items.size() < kFewItems) {
        std::ranges::stable_sort(items, {}, key_of);
        return;
    }
    uint64_t least = UINT64_MAX, most = 0;
    for (const Item& item : items) {
        least = std::min<uint64_t>(least, key_of(item));
        most = std::max<uint64_t>(most, key_of(item));
    }
    spare.resize(items.size());
    for (int shift = 0; shift < static_cast<int>(std::bit_width(most - least));
         shift += kDigitBits) {
        const auto digit_of = [&](const Item& item) {
            return ((key_of(item) - least) >> shift) % kDigits;
        };
        std::array<size_t, kDigits> places{};
        for (const Item& item : items) ++places[digit_of(item)];
        std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
        for (const Item& item : items) spare[places[digit_of(item)]++] = item;
        items.swap(spare);
    }
}

template <typename Item, typename KeyOf>
void radix_sort(std::vector<Item>& items, KeyOf key_of) {
    std::vector<Item> spare;
    radix_sort(items, spare, key_of);
}

}  // namespace numatop
