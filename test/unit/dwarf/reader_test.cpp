#include <dwarf.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "sym/dwarf/debug_info.h"
#include "sym/dwarf/image_sections.h"
#include "sym/elf_module.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::sym::dwarf {
namespace {

TEST(IntervalIndex, FindsTheHighestIdAsASearchOfAllWould) {
    std::mt19937 random(1);
    for (int round = 0; round < 200; ++round) {
        std::vector<Interval> intervals(random() % 12);
        for (Interval& it : intervals) {
            const LinkAddress start{random() % 40};
            it = {{start, start + random() % 20}, static_cast<uint32_t>(random() % 8)};
        }
        const IntervalIndex index(intervals);
        for (LinkAddress at{}; at < LinkAddress{64}; at = at + 1) {
            std::optional<uint32_t> expected;
            for (const Interval& it : intervals) {
                if (it.range.contains(at)) expected = std::max(expected.value_or(0), it.id);
            }
            ASSERT_EQ(index.find(at), expected);
        }
    }
}

LazySection section_holding(std::string bytes) {
    return LazySection::whole([bytes = std::move(bytes)] { return Buffer(bytes); });
}

TEST(LazySection, ReadsOnlyThePiecesAskedForAndEachOnce) {
    const Buffer stored(std::string(500'000, 'x') + "long name" + std::string(500'000, '\0'));
    uint64_t read = 0;
    auto section = LazySection::in_pieces(stored.size(), [&](uint64_t offset, uint64_t count) {
        read += count;
        return stored.slice(offset, count);
    });
    EXPECT_EQ(section.string_at(500'000), "long name");
    EXPECT_LT(read, 50'000U);
    EXPECT_EQ(section.string_at(400'000).size(), 100'009U);
    EXPECT_EQ(section.string_at(0), "") << "over the limit";
    EXPECT_EQ(text_of(section.bytes(0, UINT64_MAX)), text_of(stored.bytes()));
    EXPECT_EQ(read, stored.size());
}

TEST(LazySection, RefusesToBeParsedWithoutEnd) {
    LazySection section = section_holding(std::string(1 << 20, 'x'));
    uint64_t passes = 0;
    while (passes < 1000 && !section.bytes_to_parse(0, section.size()).empty()) ++passes;
    EXPECT_EQ(passes, kMaxPassesOverSection + 1);
}

TEST(LazySection, InflatesOnlyAsFarAsAskedAndEndsAtDamage) {
    const test::Scratch scratch;
    std::string plain;
    for (int i = 0; i < 400'000; ++i) plain += std::to_string(i) + '\0';
    scratch.write("plain", plain);
    ASSERT_EQ(test::run("cd " + scratch.path() +
                        " && objcopy --add-section .debug_str=plain /bin/true big && "
                        "objcopy --compress-debug-sections=zlib big")
                  .status,
              0);
    const ElfImage::Ptr image = ElfImage::open(scratch / "big").value();
    const Section& stored = *image->section(".debug_str");
    LazySection section = sections_of(image).str;
    for (const size_t offset : {size_t{0}, plain.size() / 4, plain.size() / 8}) {
        EXPECT_EQ(text_of(section.bytes(offset, 100)), plain.substr(offset, 100));
        EXPECT_LT(section.loaded_bytes(), plain.size() / 3);
    }
    EXPECT_TRUE(text_of(section.bytes(0, UINT64_MAX)) == plain);

    LazySection cut = sections_of(image).str;
    EXPECT_EQ(cut.string_at(2), "1");
    std::filesystem::resize_file(scratch / "big", raw(stored.offset) + stored.size / 2);
    EXPECT_EQ(cut.string_at(plain.size() - 2), "");
    EXPECT_EQ(cut.string_at(4), "2");
}

std::string string_of(std::initializer_list<int> bytes) {
    return {bytes.begin(), bytes.end()};
}

// One function at address 16, with `depth` nested calls that each name themselves as their origin.
std::vector<SourceFrame> frames_of_nested_calls(size_t depth) {
    const auto layout = [](int code, int tag, int attribute, int form) {
        return string_of({code, tag, DW_CHILDREN_yes, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc,
                          DW_FORM_data1, attribute, form, 0, 0});
    };
    const std::string code = string_of({16, 0, 0, 0, 8});
    std::string unit = string_of({0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 4});
    unit += '\1' + code + string_of({'u', 0}) + '\2' + code + string_of({'f', 0});
    for (size_t i = 0; i < depth; ++i) {
        const int here = static_cast<int>(unit.size());
        unit += '\3' + code + string_of({here, here >> 8, here >> 16, 0});
    }
    const uint32_t length = unit.size() - sizeof(length);
    std::memcpy(unit.data(), &length, sizeof(length));
    Sections sections;
    sections.info = section_holding(unit);
    sections.abbrev = section_holding(
        layout(1, DW_TAG_compile_unit, DW_AT_name, DW_FORM_string) +
        layout(2, DW_TAG_subprogram, DW_AT_name, DW_FORM_string) +
        layout(3, DW_TAG_inlined_subroutine, DW_AT_abstract_origin, DW_FORM_ref4) + '\0');
    return DebugInfo(std::move(sections), [] { return Sections{}; }).frames_at(LinkAddress{16});
}

TEST(DebugInfo, ACycleOfReferencesIsAFrameWithoutAName) {
    EXPECT_THAT(frames_of_nested_calls(1), testing::ElementsAre(SourceFrame{}, SourceFrame{"f"}));
}

TEST(DebugInfo, NestingIsBounded) {
    EXPECT_EQ(frames_of_nested_calls(500).size(), 501U);
    EXPECT_LE(frames_of_nested_calls(100'000).size(), kMaxNesting);
}

TEST(DebugInfo, AFileTruncatedUnderUsOnlyLosesItsLines) {
    const test::Scratch scratch;
    std::filesystem::copy_file(test::numatop_path(), scratch / "copy");
    const auto module = ElfModule::open(scratch / "copy").value();
    const Section& text = *module->image()->section(".text");
    const auto count_lines = [&](uint64_t step) {
        size_t count = 0;
        for (uint64_t at = 0; at < text.size; at += step) {
            count += !module->source_at(text.address + at).empty();
        }
        return count;
    };
    if (count_lines(text.size / 8) == 0) GTEST_SKIP() << "numatop was built without -g";
    std::filesystem::resize_file(scratch / "copy", 0);
    const size_t after_truncation = count_lines(1024);
    EXPECT_GT(after_truncation, 0U) << "what was read stays";
    module->evict();
    EXPECT_EQ(count_lines(1024), 0U);
}

}  // namespace
}  // namespace numatop::sym::dwarf
