#include "common/base/output_file.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop {
namespace {

using std::filesystem::perms;

TEST(OutputFile, ReplacesAReadableFileWithAPrivateOne) {
    const test::Scratch scratch;
    const std::string path = scratch.write("out", "old text");
    ASSERT_TRUE(OutputFile::create(path)->write("new"));
    EXPECT_EQ(scratch.read("out"), "new");
    EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
}

TEST(OutputFile, KeepsAnEarlierFileWhenAskedTo) {
    const test::Scratch scratch;
    const auto file = OutputFile::create(scratch.write("out", "old"), OutputFile::Existing::refuse);
    EXPECT_EQ(file.error().code, EEXIST);
    EXPECT_EQ(scratch.read("out"), "old");
}

TEST(OutputFile, DoesNotFollowAnotherUsersLink) {
    SKIP_UNLESS_ROOT();
    const test::Scratch scratch;
    std::filesystem::create_symlink(scratch.write("precious", "kept"), scratch / "out");
    ASSERT_EQ(::lchown((scratch / "out").c_str(), 65534, 65534), 0);
    EXPECT_THAT(OutputFile::create(scratch / "out").error().message,
                testing::HasSubstr("symbolic link"));
    EXPECT_EQ(scratch.read("precious"), "kept");
}

TEST(OutputFile, ReportsAFullDisk) {
    EXPECT_EQ(OutputFile::create("/dev/full")->write("x").error().message,
              "cannot write /dev/full: No space left on device");
}

}  // namespace
}  // namespace numatop
