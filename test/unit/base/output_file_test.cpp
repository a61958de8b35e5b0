#include "common/base/output_file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/base/files.h"
#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop {
namespace {

using std::filesystem::perms;

constexpr uid_t kOtherUser = 65534;

Status write_whole(const std::string& path, std::string_view text) {
    OutputFile file = TRY(OutputFile::create(path));
    TRY(file.write(text));
    return file.publish();
}

TEST(OutputFile, ReplacesAReadableFileWithAPrivateOneOnlyWhenPublished) {
    const test::Scratch scratch;
    const std::string path = scratch.write("out", "old text");
    ASSERT_TRUE(OutputFile::create(path)->write("abandoned"));
    EXPECT_EQ(scratch.read("out"), "old text");
    EXPECT_THAT(list_directory(scratch.path()).value(), testing::ElementsAre("out"));
    ASSERT_TRUE(write_whole(path, "new"));
    EXPECT_EQ(scratch.read("out"), "new");
    EXPECT_THAT(list_directory(scratch.path()).value(), testing::ElementsAre("out"));
    EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
}

TEST(OutputFile, LosesNeitherFileWhenAnotherAppearsMeanwhile) {
    const test::Scratch scratch;
    OutputFile file = OutputFile::create(scratch / "app").value();
    ASSERT_TRUE(file.write("report"));
    scratch.write("app", "just built");
    const std::string message = file.publish().error().message;
    EXPECT_EQ(scratch.read("app"), "just built");
    EXPECT_EQ(scratch.read(words_of(message).back()), "report");
}

TEST(OutputFile, OurOwnLinkStaysAndItsTargetIsReplaced) {
    const test::Scratch scratch;
    scratch.write("folder/target", "old");
    std::filesystem::create_symlink("folder", scratch / "way");
    std::filesystem::create_symlink("way/../folder/target", scratch / "out");
    ASSERT_TRUE(write_whole(scratch / "out", "new"));
    EXPECT_TRUE(std::filesystem::is_symlink(scratch / "out"));
    EXPECT_EQ(scratch.read("folder/target"), "new");
    std::filesystem::create_symlink("loop", scratch / "loop");
    EXPECT_EQ(write_whole(scratch / "loop", "").error().code, ELOOP);
    EXPECT_EQ(write_whole(scratch / "folder/", "").error().code, EISDIR);
    EXPECT_EQ(write_whole(scratch / "missing/out", "").error().code, ENOENT);
}

TEST(OutputFile, KeepsAnEarlierFileWhenAskedTo) {
    const test::Scratch scratch;
    const auto file = OutputFile::create(scratch.write("out", "old"), OutputFile::Existing::refuse);
    EXPECT_EQ(file.error().code, EEXIST);
    EXPECT_EQ(scratch.read("out"), "old");
}

TEST(OutputFile, DoesNotFollowAnotherUsersLinkAnywhereOnTheWay) {
    SKIP_UNLESS_ROOT();
    const test::Scratch scratch;
    std::filesystem::permissions(scratch.path(), perms{01777});
    std::filesystem::create_symlink(scratch.write("etc/precious", "kept"), scratch / "file");
    std::filesystem::create_symlink("etc", scratch / "folder");
    std::filesystem::create_symlink("file", scratch / "ours");
    ASSERT_EQ(::mkfifo((scratch / "pipe").c_str(), 0666), 0);
    for (const char* name : {"file", "folder", "pipe"})
        ASSERT_EQ(::lchown((scratch / name).c_str(), kOtherUser, kOtherUser), 0);
    for (const char* path : {"file", "folder/precious", "folder/new", "ours", "pipe"}) {
        EXPECT_THAT(write_whole(scratch / path, "x").error().message,
                    testing::HasSubstr("of user 65534"));
    }
    EXPECT_EQ(scratch.read("etc/precious"), "kept");
    // Only root can have put a link in a folder that is root's alone.
    std::filesystem::permissions(scratch.path(), perms{0755});
    EXPECT_TRUE(write_whole(scratch / "folder/new", "x"));
}

TEST(OutputFile, ReportsAFullDisk) {
    EXPECT_EQ(OutputFile::create("/dev/full")->write("x").error().message,
              "cannot write /dev/full: No space left on device");
}

}  // namespace
}  // namespace numatop
