#include <gtest/gtest.h>

#include <array>
#include <random>

#include "common/base/byte_cursor.h"
#include "common/base/range_map.h"

namespace numatop {
namespace {

TEST(RangeMap, AgreesWithAnArrayOfAddresses) {
    std::mt19937 random(7);
    RangeMap<int> map;
    std::array<int, 64> model{};
    for (int value = 1; value < 500; ++value) {
        const auto [start, end] = std::minmax({random() % 65, random() % 65});
        map.assign({VirtualAddress{start}, VirtualAddress{end}}, value);
        std::fill(model.begin() + start, model.begin() + end, value);
        for (uint64_t address = 0; address < model.size(); ++address) {
            const auto* entry = map.find(VirtualAddress{address});
            ASSERT_EQ(entry != nullptr ? entry->value : 0, model[address]);
        }
    }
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
