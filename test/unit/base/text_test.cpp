#include "common/base/text.h"

#include <gmock/gmock.h>

#include <random>

#include "common/base/safe_text.h"
#include "test/support/programs.h"

namespace numatop {
namespace {

TEST(Printable, KeepsTextAndEscapesWhatATerminalWouldObey) {
    EXPECT_EQ(printable("naïve 日本"), "naïve 日本");
    EXPECT_EQ(printable("\x1b[2J\n"), "\\x1b[2J\\x0a");
    EXPECT_EQ(printable("a\xc2\x9b"
                        "b"),
              "a\\xc2\\x9bb");
    EXPECT_EQ(printable("cut\xe6\x97"), "cut\\xe6\\x97");
    EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");
}

TEST(ShellWord, BashReadsBackTheSameBytes) {
    std::mt19937 random(1);
    const std::string_view alphabet = "a1 '\"\\$`;\n\x1b\xff*~=";
    std::string script, expected;
    for (int i = 0; i < 300; ++i) {
        std::string word;
        for (size_t n = random() % 6; n > 0; --n) word += alphabet[random() % alphabet.size()];
        script += "printf '%s|' " + shell_word(word) + "\n";
        expected += word + "|";
    }
    EXPECT_EQ(test::run(script).out, expected);
}

TEST(Text, AddressesParseAsUsersTypeThem) {
    for (const char* typed : {"1aF", "0x1af", "0X1AF\r\n", " 01af"}) {
        EXPECT_EQ(parse_hex(typed), 0x1af) << typed;
    }
    for (const char* typed : {"", "0x", "1g", "-1", "10000000000000000"}) {
        EXPECT_EQ(parse_hex(typed), std::nullopt) << typed;
    }
}

TEST(Text, RangesRoundTrip) {
    EXPECT_THAT(*parse_ranges("0-2,5\n"), testing::ElementsAre(0, 1, 2, 5));
    EXPECT_EQ(format_ranges({5, 0, 2, 1, 7, 8}), "0-2,5,7-8");
    EXPECT_EQ(parse_ranges("3-1"), std::nullopt);
    EXPECT_EQ(parse_ranges("0-2000000000"), std::nullopt);
}

TEST(Text, AFieldIsFoundByItsWholeKey) {
    const std::string_view status = "Cpus_allowed_list:\t0-3\nCpus_allowed:\tf\nmodel\t: 2\n";
    EXPECT_EQ(field_of(status, "Cpus_allowed"), "f");
    EXPECT_EQ(field_of(status, "model"), "2");
    EXPECT_EQ(field_of(status, "allowed"), std::nullopt);
}

TEST(Text, SizesUseBinaryUnits) {
    EXPECT_EQ(format_size(4096), "4K");
    EXPECT_EQ(format_size(uint64_t{3} << 29), "1.5G");
    EXPECT_EQ(format_size((1 << 20) - 1), "1M");
}

}  // namespace
}  // namespace numatop
