// The decoder beside llvm-objdump, on arm64's C library and on random loads and stores.

#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "common/base/text.h"
#include "sym/arm64/encoding.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::sym::arm64 {
namespace {

struct Listed {
    uint64_t address = 0;
    uint32_t word = 0;
    std::string_view mnemonic, operands;
};

// Of each distinct instruction of the file.
void for_each_listed(const std::string& file, const std::function<void(const Listed&)>& check) {
    const test::Ran ran = test::run(
        "llvm-objdump-19 -d --no-print-imm-hex --mattr=+all " + file +
        " | awk '/^ +[0-9a-f]+: / && !/<unknown>/ && !seen[$2]++' | sed 's| *//.*||; s| <.*||'");
    for (const std::string_view line : lines_of(ran.out)) {
        const auto parts = split(line, "\t");
        const auto numbers = split(parts.at(0), ": ");
        check({parse_hex(numbers.at(0)).value(),
               static_cast<uint32_t>(parse_hex(numbers.at(1)).value()), parts.at(1),
               parts.size() > 2 ? parts[2] : ""});
    }
}

bool is_load_or_store(const Listed& listed) {
    if (listed.mnemonic == "dc")
        return listed.operands.starts_with("gva") ||
               listed.operands.find("zva") != std::string::npos;
    return std::ranges::any_of(std::array{"ld", "st", "prf", "cas", "swp"}, [&](const char* start) {
        return listed.mnemonic.starts_with(start);
    });
}

// LLVM's address, without what changes nothing.
std::string listed_operand(const Listed& listed) {
    const std::string_view text = listed.operands;
    const size_t bracket = text.rfind('['), last = text.rfind(' ') + 1;
    if (listed.mnemonic == "dc") return fmt::format("[{}]", text.substr(last));
    if (bracket == text.npos) return std::string(text.substr(last));
    std::string operand = absl::StrReplaceAll(std::string(text.substr(bracket)), {{", lsl #0", ""},
                                                                                  {"xtw #0", "xtw"},
                                                                                  {", sxtx #0", ""},
                                                                                  {", sxtx]", "]"},
                                                                                  {"sxtx", "lsl"}});
    return absl::StrReplaceAll(operand, {{", #0]", "]"}});
}

// Ours, in the same form.
std::string decoded_operand(const Memory& memory, const Listed& listed) {
    const Input& offset = memory.offset;
    if (memory.base == kPc) return fmt::format("{:#x}", listed.address + offset.constant);
    const std::string base = name_of(memory.base);
    std::string rest = offset.constant == 0 ? "" : fmt::format(", #{}", offset.constant);
    if (offset.reg == kVectorGranules) {
        // Of a vector's 8 bytes in each granule, a predicate or a widening access takes a part.
        const size_t dot = listed.operands.find('.');
        const int bytes =
            listed.operands.starts_with('p') ? 1
            : dot == std::string::npos
                ? 8
                : 8 * memory.bytes >> std::string_view("bhsd").find(listed.operands[dot + 1]);
        rest = fmt::format(", #{}, mul vl", static_cast<double>(offset.factor) / bytes);
    } else if (offset.reg != kZero || offset.bits == 32 ||
               listed.operands.find(", xzr", listed.operands.rfind('[')) != std::string::npos) {
        const std::string shift =
            offset.factor == 1 ? ""
                               : fmt::format(" #{}", std::countr_zero<uint64_t>(offset.factor));
        const char* how = offset.bits == 64 ? "lsl" : offset.is_signed ? "sxtw" : "uxtw";
        rest = ", " + name_of(offset.reg, offset.bits == 64) +
               (offset.bits == 64 && shift.empty() ? "" : fmt::format(", {}{}", how, shift));
    }
    if (memory.indexing == Memory::Indexing::post)
        return fmt::format("[{}]{}", base, rest.empty() ? ", #0" : rest);
    return fmt::format("[{}{}]{}", base, rest, memory.writes_back() ? "!" : "");
}

// Yields whether the operand is known.
bool expect_same_operand(const Listed& listed) {
    const std::optional<Memory> memory = decode(listed.word).memory;
    const auto where = [&] {
        return fmt::format("{:08x} {} {}", listed.word, listed.mnemonic, listed.operands);
    };
    if (!memory || memory->indexing == Memory::Indexing::unknown) return false;
    EXPECT_TRUE(is_load_or_store(listed)) << where();
    EXPECT_EQ(decoded_operand(*memory, listed), listed_operand(listed)) << where();
    if (!memory->is_atomic) {
        EXPECT_EQ(memory->loads, listed.mnemonic.starts_with("ld")) << where();
    }
    return true;
}

TEST(Arm64Decoder, AgreesWithLlvmOnAllOfLibc) {
    const std::string libc = "/usr/aarch64-linux-gnu/lib/libc.so.6";
    SKIP_WITHOUT_PROGRAM("llvm-objdump-19");
    if (!std::filesystem::exists(libc)) GTEST_SKIP() << "needs libc6-arm64-cross";
    size_t operands = 0, targets = 0;
    for_each_listed(libc, [&](const Listed& listed) {
        if (const auto distance = control_of(listed.word).distance) {
            ++targets;
            EXPECT_TRUE(listed.operands.ends_with(fmt::format("{:#x}", listed.address + *distance)))
                << listed.mnemonic << " " << listed.operands;
            return;
        }
        const bool is_known = expect_same_operand(listed);
        EXPECT_EQ(is_known, is_load_or_store(listed)) << listed.mnemonic << " " << listed.operands;
        operands += is_known ? 1 : 0;
    });
    fmt::print("{} distinct loads and stores, {} branches\n", operands, targets);
    EXPECT_GT(operands, 10'000);
    EXPECT_GT(targets, 10'000);
}

TEST(Arm64Decoder, AgreesWithLlvmOnRandomLoadsAndStores) {
    SKIP_WITHOUT_PROGRAM("llvm-objdump-19");
    std::mt19937 random(1);
    std::string source;
    for (int i = 0; i < 20'000; ++i) {
        const uint32_t word = random();
        source += fmt::format(".inst {:#x}\n", i % 4 == 0 ? (word & 0x61ffffff) | 0x84000000  // SVE
                                                          : (word & 0xf5ffffff) | 0x08000000);
    }
    const test::Scratch scratch;
    ASSERT_EQ(test::run(fmt::format("llvm-mc-19 --triple=aarch64 --filetype=obj {} -o {}",
                                    scratch.write("in.s", source), scratch / "out"))
                  .status,
              0);
    size_t known = 0;
    for_each_listed(scratch / "out", [&](const Listed& listed) {
        known += expect_same_operand(listed) ? 1 : 0;
        // What is decoded here, and not by Capstone, is also printed here.
        const auto ours = decode_extension({listed.word});
        const bool is_alias =
            ours && ours->text.starts_with("ld") && listed.mnemonic.starts_with("st");
        if (!ours || ours->text.empty() || is_alias ||
            listed.operands.find(" - ") != std::string::npos)
            return;
        EXPECT_EQ(ours->text,
                  absl::StrReplaceAll(fmt::format("{} {}", listed.mnemonic, listed.operands),
                                      {{"{ ", "{"}, {" }", "}"}}));
    });
    EXPECT_GT(known, 7000);
}

}  // namespace
}  // namespace numatop::sym::arm64
