#include <gtest/gtest.h>

#include <array>
#include <random>

#include "common/base/byte_cursor.h"
#include "common/base/pipeline.h"
#include "common/base/radix_sort.h"
#include "common/base/range_map.h"

namespace numatop {
namespace {

TEST(RangeMap, AgreesWithAnArrayOfAddressesAndLeavesCopiesAlone) {
    std::mt19937 random(7);
    std::vector<std::pair<RangeMap<int>, std::vector<int>>> versions{
        {{}, std::vector<int>(13'001)}};
    for (int step = 1; step <= 6000; ++step) {
        if (step % 1500 == 0) versions.push_back(versions.back());
        auto& [map, model] = versions.back();
        const uint64_t start = random() % 10'000,
                       size = random() % (step % 500 == 0 ? 3000 : 8) + 1;
        const AddressRange range{VirtualAddress{start}, VirtualAddress{start + size}};
        step % 4 == 0 ? map.erase(range) : map.assign(range, step);
        std::fill_n(model.begin() + start, size, step % 4 == 0 ? 0 : step);
    }
    for (const auto& [map, model] : versions) {
        std::vector<int> visited(model.size());
        size_t entries = 0;
        map.for_each([&](const auto& entry) {
            std::fill_n(visited.begin() + raw(entry.range.start), entry.range.size(), entry.value);
            ++entries;
        });
        EXPECT_EQ(visited, model);
        EXPECT_EQ(entries, map.size());
        for (uint64_t address = 0; address < model.size(); ++address) {
            const auto* entry = map.find(VirtualAddress{address});
            ASSERT_EQ(entry != nullptr ? entry->value : 0, model[address]);
        }
    }
}

TEST(RadixSort, AgreesWithAStableSortAtEverySpreadOfKeys) {
    std::mt19937_64 random(3);
    using Item = std::pair<uint64_t, size_t>;
    for (int bits = 1; bits <= 64; ++bits) {
        const uint64_t least = random();
        std::vector<Item> items(random() % 2000);
        for (size_t at = 0; Item & item : items) item = {least + (random() >> (64 - bits)), at++};
        std::vector<Item> expected = items;
        std::ranges::stable_sort(expected, {}, &Item::first);
        radix_sort(items, [](const Item& item) { return item.first; });
        ASSERT_EQ(items, expected) << bits;
    }
}

TEST(Pipeline, LeavesATakenItemAloneAndPassesOnAFailureInItsTurn) {
    Pipeline<int> numbers(3, [made = 0](int& item) mutable {
        if (made == 500) throw std::bad_alloc();
        item = made++;
        return true;
    });
    for (int expected = 0; expected < 500; ++expected) {
        const int& item = numbers.next();
        std::this_thread::yield();
        ASSERT_EQ(item, expected);
    }
    EXPECT_THROW(numbers.next(), std::bad_alloc);
}

TEST(Pipeline, StaysWithinItsDepthAndStopsWhenDropped) {
    int made = 0;
    Pipeline<int>(3, [&](int& item) { return (item = ++made) > 0; }).next();
    EXPECT_LE(made, 3);
}

TEST(ByteCursor, StaysFailedAfterReadingPastTheEnd) {
    ByteCursor in(bytes_of("\xe5\x8e\x26\x7f\x01"));
    EXPECT_EQ(in.read_uleb128(), 624485);
    EXPECT_EQ(in.read_sleb128(), -1);
    EXPECT_TRUE(in.ok());
    EXPECT_TRUE(in.take_array(uint64_t{1} << 61, 8).empty());
    in.seek(0);
    EXPECT_EQ(in.read<uint8_t>(), 0);
    EXPECT_FALSE(in.ok());
}

}  // namespace
}  // namespace numatop
