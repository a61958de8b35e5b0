// Every file, line and inlined frame must be llvm-symbolizer's. Only the outermost name may differ,
// and only for a reason that readelf's list of symbols bears out.
#include <gmock/gmock.h>

#include <filesystem>
#include <map>

#include "common/base/text.h"
#include "sym/demangle.h"
#include "sym/elf_module.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"
#include "test/system/symbolize/answers.h"

namespace numatop::test {
namespace {

class ListedSymbols {
public:
    explicit ListedSymbols(const std::string& files) {
        const Ran listed = run("llvm-readelf-19 --syms " + files);
        for (const std::string_view line : lines_of(listed.out)) {
            const auto words = words_of(line);
            if (words.size() != 8 || !parse_hex(words[1])) continue;
            const std::string name(words[7].substr(0, words[7].find('@')));
            by_name_.emplace(sym::demangle(name),
                             Place{*parse_hex(words[1]), *parse_number(words[2])});
        }
    }

    // Several names for one function: we prefer the global and the plainest, LLVM the last.
    bool are_aliases(const std::string& ours, const std::string& theirs) const {
        return any(ours, [&](Place a) {
            return any(theirs, [&](Place b) { return a.start == b.start; });
        });
    }

    // LLVM lets a symbol without a size claim whatever code follows it.
    bool is_sizeless(const std::string& theirs) const {
        return any(theirs, [](Place place) { return place.size == 0; });
    }

private:
    struct Place {
        uint64_t start, size;
    };

    bool any(const std::string& name, const std::function<bool(Place)>& test) const {
        const auto [first, last] = by_name_.equal_range(name);
        return std::any_of(first, last, [&](const auto& entry) { return test(entry.second); });
    }

    std::multimap<std::string, Place> by_name_;
};

struct Agreement {
    size_t named = 0, with_line = 0, inlined = 0;
};

// LLVM is asked about `reference`, which has the same code.
Agreement expect_agreement(const std::string& file, const std::string& reference, size_t count) {
    const auto addresses = text_addresses(file, count);
    const auto ours = ask_numatop(file, addresses);
    auto theirs = ask_llvm(reference, addresses);
    std::optional<ListedSymbols> symbols;
    Agreement agreement;
    for (size_t i = 0; i < addresses.size(); ++i) {
        const std::string& our_name = ours[i].back().function;
        std::string& their_name = theirs[i].back().function;
        if (our_name != their_name) {
            if (!symbols) symbols.emplace(reference);
            if (symbols->are_aliases(our_name, their_name) || symbols->is_sizeless(their_name)) {
                their_name = our_name;
            }
        }
        EXPECT_EQ(ours[i], theirs[i]) << fmt::format("{} {:#x}", file, addresses[i]);
        if (ours[i] != theirs[i]) break;
        agreement.named += !our_name.empty();
        agreement.with_line += ours[i][0].line != 0;
        agreement.inlined += ours[i].size() > 1;
    }
    return agreement;
}

std::string system_library(const std::string& name) {
    return std::string(trimmed(run("g++ -print-file-name=" + name).out));
}

TEST(DebianBinaries, AgreeWithDwarf) {
    SKIP_WITHOUT_PROGRAM("llvm-symbolizer-19");
    const std::string file = system_library("libasan.so.8");
    const auto module = sym::ElfModule::open(file);
    if (!module || !(*module)->debug_image()) GTEST_SKIP() << "needs libasan.so.8 with its DWARF";
    EXPECT_GT(expect_agreement(file, file, 10000).inlined, 1000U);
}

TEST(DebianBinaries, AgreeWithACompressedDebugFile) {
    SKIP_WITHOUT_PROGRAM("llvm-symbolizer-19");
    const std::string file = system_library("libc.so.6");
    const auto debug = sym::ElfModule::open(file).value()->debug_image();
    if (!debug) GTEST_SKIP() << "needs libc6-dbg";
    EXPECT_GT(expect_agreement(file, debug->name(), 10000).inlined, 1000U);
}

TEST(DebianBinaries, AgreeWithoutDwarf) {
    SKIP_WITHOUT_PROGRAM("llvm-symbolizer-19");
    const std::string file = system_library("libLLVM.so.19.1");
    if (!std::filesystem::exists(file)) GTEST_SKIP() << "needs libLLVM.so.19.1";
    EXPECT_GT(expect_agreement(file, file, 10000).named, 1000U);
}

// Two units that share inline functions, with a cold part, a lambda and a long unused function.
class BuiltPrograms : public testing::Test {
protected:
    void SetUp() override {
        for (const char* tool : {"llvm-symbolizer-19", "clang++-19"}) SKIP_WITHOUT_PROGRAM(tool);
        scratch_.write("include/grid.h", R"(
            namespace space { struct Grid {
                volatile int* cells;
                int at(int i) const {
                    if (__builtin_expect(i < 0, 0)) __builtin_abort();
                    return cells[i];
                }
                int pair(int i) const { return at(i) * at(i + 1); }
            }; })");
        scratch_.write("first.cpp", R"(#include "grid.h"
            #define TIMES4(x) x x x x
            __attribute__((visibility("hidden"))) void unused(space::Grid grid) {
                TIMES4(TIMES4(TIMES4(TIMES4(grid.cells[0] = grid.pair(1) / grid.pair(3);))))
            }
            int sum(space::Grid grid, int n) {
                int total = 0;
                const auto add = [&](int i) { total += grid.pair(i); };
                while (n--) add(n);
                return total;
            })");
        scratch_.write("second.cpp", R"(#include "grid.h"
            int product(space::Grid grid, int n) { return grid.pair(n) * grid.pair(2 * n); })");
    }

    void build(const std::string& script) {
        const Ran ran =
            run(fmt::format("set -e; cd {}; O='-O2 -g -fPIC -Iinclude -ffunction-sections'; "
                            "L='-shared -nostdlib -Wl,--gc-sections'; S='first.cpp second.cpp'; {}",
                            scratch_.path(), script));
        ASSERT_EQ(ran.status, 0) << ran.err;
    }

    void expect_inlines_agree(const std::string& file, const std::string& reference) {
        EXPECT_GT(expect_agreement(scratch_ / file, scratch_ / reference, 2000).inlined, 20U)
            << file;
    }

    Scratch scratch_;
};

class EachToolchain : public BuiltPrograms, public testing::WithParamInterface<const char*> {};

TEST_P(EachToolchain, Agrees) {
    build(fmt::format("sed -i /^\\ *TIMES4/d first.cpp; {}", GetParam()));
    expect_inlines_agree("out", "out");
}

INSTANTIATE_TEST_SUITE_P(
    Built, EachToolchain,
    testing::Values("g++ $O $L $S -gdwarf-3 -o out", "g++ $O $L $S -gdwarf-4 -o out",
                    "g++ $O $L $S -gdwarf-5 -o out", "g++ $O $L $S -gdwarf64 -o out",
                    "g++ $O $L $S -flto -o out", "g++ $O $L $S -fdebug-types-section -o out",
                    "clang++-19 $O $L $S -gdwarf-4 -o out", "clang++-19 $O $L $S -gdwarf-5 -o out",
                    "clang++-19 $O $L $S -gline-tables-only -fuse-ld=lld -o out",
                    "clang++-19 $O $L $S --target=i686-linux-gnu -gdwarf-4 -fuse-ld=lld -o out",
                    "clang++-19 $O $L $S --target=aarch64-linux-gnu -fuse-ld=lld -o out",
                    // Only GCC's unit is in .debug_aranges.
                    "g++ $O -c first.cpp; clang++-19 $O $L first.o second.cpp -o out",
                    "g++ $O -fno-function-sections -fno-reorder-blocks-and-partition -c first.cpp "
                    "-o out"));

TEST_F(BuiltPrograms, CompressedSectionsGiveTheSameAnswers) {
    build(
        "g++ $O $L $S -o plain; for kind in zlib zlib-gnu zstd; do "
        "objcopy --compress-debug-sections=$kind plain $kind; done");
    const auto addresses = text_addresses(scratch_ / "plain", 2000);
    for (const char* kind : {"zlib", "zlib-gnu", "zstd"}) {
        EXPECT_EQ(ask_numatop(scratch_ / kind, addresses),
                  ask_numatop(scratch_ / "plain", addresses));
    }
}

TEST_F(BuiltPrograms, DiscardedCodeDoesNotCoverRealCode) {
    build(
        "for v in 4 5; do g++ $O -gdwarf-$v -c $S; for linker in bfd gold; do "
        "g++ $L first.o second.o -fuse-ld=$linker -o $linker$v; done; done");
    for (const char* file : {"bfd4", "bfd5", "gold4", "gold5"}) {
        size_t with_line = 0;
        for (const Answer& answer :
             ask_numatop(scratch_ / file, text_addresses(scratch_ / file, 2000))) {
            const sym::SourceFrame& outer = answer.back();
            if (outer.line == 0 || !outer.file.ends_with(".cpp")) continue;
            ++with_line;
            const bool is_sum = outer.function.starts_with("sum") || outer.function.empty();
            if (outer.file.ends_with("first.cpp")) {
                ASSERT_TRUE(is_sum && outer.line >= 6)
                    << file << ' ' << outer.function << outer.line;
            }
        }
        EXPECT_GT(with_line, 100U) << file;
    }
}

TEST_F(BuiltPrograms, NamesAreFoundInTheFileThatDwzSplitOff) {
    SKIP_WITHOUT_PROGRAM("dwz");
    for (const char* form : {"", "--dwarf-5"}) {
        build(
            fmt::format("sed -i /^\\ *TIMES4/d first.cpp; g++ $O $L $S -o plain; cp plain one; "
                        "cp plain two; dwz {} -m $PWD/shared one two; test -s shared",
                        form));
        expect_inlines_agree("one", "plain");
    }
}

TEST_F(BuiltPrograms, LinesRemainWithoutTheFileThatDwzSplitOff) {
    SKIP_WITHOUT_PROGRAM("dwz");
    build(
        "g++ $O $L $S -o plain; cp plain one; cp plain two; dwz -m $PWD/shared one two; rm shared");
    const auto addresses = text_addresses(scratch_ / "plain", 2000);
    auto expected = ask_numatop(scratch_ / "plain", addresses);
    const auto answers = ask_numatop(scratch_ / "one", addresses);
    size_t unnamed = 0;
    for (size_t i = 0; i < answers.size(); ++i) {
        for (size_t depth = 0; depth + 1 < answers[i].size(); ++depth) {
            // A short plain name may have stayed behind.
            const std::string& name = answers[i][depth].function;
            EXPECT_THAT(expected[i].at(depth).function, testing::HasSubstr(name));
            expected[i][depth].function = name;
            unnamed += name.empty();
        }
    }
    EXPECT_EQ(answers, expected);
    EXPECT_GT(unnamed, 0U);
}

TEST_F(BuiltPrograms, SplitDwarfGivesWhatWholeDwarfDoes) {
    for (const char* tool : {"dwp", "llvm-dwp-19"}) SKIP_WITHOUT_PROGRAM(tool);
    build("sed -i /^\\ *TIMES4/d first.cpp");
    for (const auto& [compile, pack] : {std::pair{"g++ -gdwarf-4", "dwp"},
                                        {"g++ -gdwarf-5 -gz -fdebug-types-section", ""},
                                        {"clang++-19 -gdwarf-4", "llvm-dwp-19"},
                                        {"clang++-19 -gdwarf-5", "llvm-dwp-19"}}) {
        SCOPED_TRACE(compile);
        build(
            fmt::format("rm -f out.dwp; {0} $O $L $S -o plain; {0} $O -gsplit-dwarf -c $S; "
                        "{0} $L first.o second.o -o out",
                        compile));
        expect_inlines_agree("out", "plain");
        if (*pack == 0) continue;
        build(fmt::format("{} first.dwo second.dwo -o out.dwp; rm *.dwo", pack));
        expect_inlines_agree("out", "plain");
    }
}

TEST_F(BuiltPrograms, SplitDwarfOfAnotherBuildGivesOnlyLines) {
    build(
        "sed -i /^\\ *TIMES4/d first.cpp; clang++-19 $O -gsplit-dwarf -c $S; "
        "g++ $L first.o second.o -o out; clang++-19 $O -gsplit-dwarf -Dpair=other -c $S");
    const Agreement agreement = expect_agreement(scratch_ / "out", scratch_ / "out", 2000);
    EXPECT_GT(agreement.with_line, 50U);
    EXPECT_EQ(agreement.inlined, 0U);
}

}  // namespace
}  // namespace numatop::test
