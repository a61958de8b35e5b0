#include "sym/listing.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/base/text.h"
#include "sym/elf_module.h"
#include "sym/source_file.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::sym {
namespace {

using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class Listing : public testing::Test {
protected:
    void build(const std::string& target) {
        scratch_.write("scan.c",
                       "static long total;\r\n"
                       "__attribute__((noinline)) static void add(long n) { total += n; }\r\n"
                       "long scan(long* p) {\r\n"
                       "\twhile (*p)\tadd(*p++);\r\n"
                       "\treturn total;\r\n"
                       "}");
        const test::Ran ran = shell(
            "clang-19 -O1 -g -fPIC -shared -nostdlib -fuse-ld=lld scan.c "
            "-o scan.so --target=" +
            target);
        ASSERT_EQ(ran.status, 0) << ran.err;
    }

    void SetUp() override {
        SKIP_WITHOUT_PROGRAM("clang-19");
        build("x86_64-linux-gnu");
    }

    test::Ran shell(const std::string& script) {
        return test::run(fmt::format("cd {} && {}", scratch_.path(), script));
    }

    Result<std::vector<ListingLine>> list() {
        module_ = ElfModule::open(scratch_ / "scan.so").value();
        const auto start =
            parse_hex(shell("llvm-nm-19 scan.so | awk '$3 == \"scan\" {print $1}'").out);
        return list_function(*module_, *module_->image()->file_offset_of(LinkAddress{*start + 4}));
    }

    std::vector<std::string> listed_text() {
        std::vector<std::string> text;
        const auto lines = list();
        for (const ListingLine& line : lines.value()) text.push_back(line.text);
        return text;
    }

    test::Scratch scratch_;
    std::shared_ptr<ElfModule> module_;
};

TEST_F(Listing, HasObjdumpsInstructions) {
    for (const char* target : {"x86_64-linux-gnu", "i686-linux-gnu", "aarch64-linux-gnu"}) {
        build(target);
        std::string addresses;
        const auto lines = list();
        for (const ListingLine& line : lines.value()) {
            EXPECT_EQ(module_->image()->link_address_of(line.offset), line.address);
            if (line.kind == ListingLine::Kind::source) continue;
            addresses += fmt::format("{:x}:\n", raw(line.address));
        }
        EXPECT_EQ(addresses, shell("llvm-objdump-19 --disassemble-symbols=scan scan.so | "
                                   "awk '/^ +[0-9a-f]+:/ {print $1} /ret/ {exit}'")
                                 .out);
    }
}

TEST_F(Listing, ShowsSourceAndNamesTargets) {
    const auto text = listed_text();
    EXPECT_THAT(text, Contains("scan.c:4  while (*p) add(*p++);"));
    EXPECT_THAT(text, Contains(testing::MatchesRegex("call 0x[0-9a-f]+ <add>")));
    EXPECT_THAT(text, Contains(testing::MatchesRegex("j[a-z]+ 0x[0-9a-f]+ <\\+0x[0-9a-f]+>")));
    EXPECT_THAT(text, Contains(EndsWith("] <total>")));
}

TEST_F(Listing, KeepsLineNumbersWhereTheSourceIsNoRegularFile) {
    ASSERT_EQ(shell("rm scan.c && mkfifo scan.c").status, 0);
    EXPECT_THAT(listed_text(), Contains("scan.c:4"));
}

TEST_F(Listing, ShowsOnlySourceThatTheBinarysOwnerCanRead) {
    SKIP_UNLESS_ROOT();
    ASSERT_EQ(shell("chmod 755 . && chown 12345 scan.so && chmod 640 scan.c").status, 0);
    EXPECT_THAT(listed_text(), Not(Contains(HasSubstr("while"))));
    ASSERT_EQ(shell("chown 12345 scan.c").status, 0);
    EXPECT_THAT(listed_text(), Contains(HasSubstr("while")));
    ASSERT_EQ(shell("chmod 700 .").status, 0);
    EXPECT_THAT(listed_text(), Not(Contains(HasSubstr("while"))));
    EXPECT_EQ(::geteuid(), 0U);
}

TEST_F(Listing, ShowsArm64OnAnyMachine) {
    build("aarch64-linux-gnu -mbranch-protection=standard");
    const auto text = listed_text();
    EXPECT_THAT(text, Contains("scan.c:4  while (*p) add(*p++);"));
    EXPECT_THAT(text, Contains("paciasp"));
    EXPECT_THAT(text, Contains(testing::MatchesRegex("bl #0x[0-9a-f]+ <add>")));
    EXPECT_THAT(text, Contains(testing::MatchesRegex("ldr x0, .* <total>")));
}

TEST_F(Listing, SaysWhyOtherMachinesCodeIsNotListed) {
    build("riscv64-linux-gnu");
    EXPECT_THAT(list().error().message, HasSubstr("neither x86 nor arm64"));
}

TEST(SourceFile, IsBoundedAndNeverFromProc) {
    const test::Scratch scratch;
    std::filesystem::resize_file(scratch.write("huge.c", ""), kMaxSourceBytes + 1);
    EXPECT_THAT(read_source_file(scratch / "huge.c", 0).error().message, HasSubstr("longer than"));
    EXPECT_EQ(read_source_file("/proc/self/maps", 0), "");
}

}  // namespace
}  // namespace numatop::sym
