#include "sym/types/progression.h"

#include <gtest/gtest.h>

#include <random>

namespace numatop::sym::types {
namespace {

bool admits(Progression known, int64_t value) {
    const uint64_t apart = magnitude(value - known.first);
    return known.stride == 0 ? apart == 0 : apart % known.stride == 0;
}

TEST(Progression, admits_every_value_that_the_arithmetic_can_give) {
    std::mt19937 random(1);
    const auto small = [&] { return static_cast<int64_t>(random() % 49) - 24; };
    for (int round = 0; round < 2000; ++round) {
        int64_t value = small();
        Progression known = Progression::exactly(value);
        for (int step = 0; step < 6; ++step) {
            const int64_t constant = small(), factor = small(), index = small();
            const Progression other = Progression{} * factor + Progression::exactly(constant);
            const int64_t other_value = index * factor + constant;
            switch (random() % 3) {
            case 0: known = known + other, value += other_value; break;
            case 1: known = known * factor, value *= factor; break;
            default: known = either(known, other), value = random() % 2 ? value : other_value;
            }
            ASSERT_TRUE(admits(known, value));
            ASSERT_TRUE(admits(known, known.second));
        }
    }
}

}  // namespace
}  // namespace numatop::sym::types
