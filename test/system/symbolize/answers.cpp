#include "test/system/symbolize/answers.h"

#include <gtest/gtest.h>

#include <random>

#include "common/base/text.h"
#include "sym/demangle.h"
#include "sym/elf/image.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

std::vector<Answer> ask(const std::string& command, const std::vector<uint64_t>& addresses) {
    const Scratch scratch;
    const std::string list =
        scratch.write("list", fmt::format("{:#x}\n", fmt::join(addresses, "\n")));
    const Ran ran = run(fmt::format("{} <{}", command, list));
    EXPECT_EQ(ran.status, 0) << ran.err;
    std::vector<Answer> answers;
    const std::vector<std::string_view> lines = lines_of(ran.out);
    for (size_t i = 0; i < lines.size(); ++i) {
        if (lines[i].starts_with("0x")) {
            answers.emplace_back();
            continue;
        }
        sym::SourceFrame& frame = answers.back().emplace_back();
        if (lines[i] != "??") frame.function = lines[i];
        std::string_view place = lines.at(++i);
        place = place.substr(0, place.find(" (discriminator"));
        frame.line = parse_integer<uint32_t>(place.substr(place.rfind(':') + 1)).value_or(0);
        if (frame.line != 0) frame.file = place.substr(0, place.rfind(':'));
    }
    EXPECT_EQ(answers.size(), addresses.size());
    answers.resize(addresses.size(), Answer(1));
    return answers;
}

}  // namespace

std::vector<uint64_t> text_addresses(const std::string& file, size_t count) {
    const auto image = sym::ElfImage::open(file).value();
    const sym::Section& text = *image->section(".text");
    std::mt19937_64 random(1);
    std::vector<uint64_t> addresses;
    addresses.reserve(count);
    for (uint64_t i = 0; i < std::min(count, text.size); ++i) {
        addresses.push_back(raw(text.address) + (text.size <= count ? i : random() % text.size));
    }
    return addresses;
}

std::vector<Answer> ask_numatop(const std::string& file, const std::vector<uint64_t>& addresses) {
    return ask(fmt::format("{} symbolize -e {}", numatop_path(), file), addresses);
}

std::vector<Answer> ask_llvm(const std::string& file, const std::vector<uint64_t>& addresses) {
    // LLVM's demangler spells some names differently, and it keeps symbol versions.
    auto answers =
        ask("llvm-symbolizer-19 --output-style=GNU -a --no-demangle -e " + file, addresses);
    for (Answer& answer : answers) {
        for (sym::SourceFrame& frame : answer) {
            frame.function = sym::demangle(frame.function.substr(0, frame.function.find('@')));
        }
    }
    return answers;
}

}  // namespace numatop::test
