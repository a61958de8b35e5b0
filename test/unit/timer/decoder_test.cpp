#include "profile/timer/decoder.h"

#include <gtest/gtest.h>

#include <random>

#include "common/base/files.h"

namespace numatop::timer {
namespace {

TEST(Decoder, RememberedOutlinesAreThoseOfAFullDecode) {
    // Every offset of a real program, so also the middle of instructions, and then noise.
    std::string bytes = read_file("/bin/sh").value().substr(16 << 10, 100'000);
    std::mt19937 random(3);
    for (int i = 0; i < 50'000; ++i) bytes += static_cast<char>(random());
    const Bytes code = bytes_of(bytes);

    for (const bool is_32_bit : {false, true}) {
        Decoder decoder(is_32_bit);
        for (CodePosition position = -1; position <= std::ssize(code); ++position) {
            const auto full = decoder.decode(code, position);
            const auto outline = decoder.outline(code, position);
            if (!full) continue;  // it may be invalid for its registers alone
            ASSERT_TRUE(outline) << position;
            ASSERT_EQ(outline->length, full->decoded.length) << position;
            ASSERT_EQ(outline->flow, full->flow) << position;
            if (full->flow != Flow::branch && full->flow != Flow::jump) continue;
            const int64_t target = full->end() + full->decoded.raw.imm[0].value.s;
            ASSERT_EQ(outline->target, std::clamp<int64_t>(target, -1, INT32_MAX)) << position;
        }
    }
}

}  // namespace
}  // namespace numatop::timer
