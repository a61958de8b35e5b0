#include <fmt/format.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "common/base/safe_text.h"
#include "test/support/programs.h"

namespace numatop::test {
namespace {

// From a CPU of node 0, with all new pages on node 1.
TEST(KernelCopies, AreOnTheNodeOfTheKernelsSide) {
    // A file is unnamed until numatop has first looked at it, which takes longer on emulated arm64.
    const int seconds = run("uname -m").out == "aarch64\n" ? 10 : 3;
    const Ran ran = run(fmt::format(R"sh(
        trap 'rm /dev/shm/copied' EXIT
        {} report --format json --no-chains -F 500 -- numactl -N 0 -m 1 perl -e '
            open my $file, "+>", "/dev/shm/copied"; my $data = "x" x 65536;
            syswrite $file, $data for 1 .. 1024;
            my $end = (times)[1] + {};  # however long a slow emulator took to get here
            sysread $file, $data, 65536 or sysseek $file, 0, 0 until (times)[1] > $end')sh",
                                    shell_word(numatop_path()), seconds));
    ASSERT_EQ(ran.status, 0) << ran.err;
    const auto process = nlohmann::json::parse(ran.out).at("processes").at(0);
    const auto& file = process.at("regions").at(0);
    EXPECT_EQ(file.at("name"), "/dev/shm/copied");
    EXPECT_EQ(file.at("kind"), "page-cache");
    EXPECT_EQ(file.at("local"), 0);
#ifdef __aarch64__
    // There the copy has a function of its own, and a smaller part of an emulator's time.
    const auto& copy = process.at("functions").at(0);
    EXPECT_EQ(copy.at("name"), "__arch_copy_to_user");
    EXPECT_LT(copy.at("kernel").get<double>(), 0.1 * copy.at("samples").get<double>());
    EXPECT_GT(file.at("remote").get<double>(), 0.5 * copy.at("samples").get<double>());
#else
    EXPECT_GT(file.at("remote").get<double>(), 0.3 * process.at("samples").get<double>());
#endif
    // An emulator's interrupts say nothing of wait.
    EXPECT_TRUE(process.at("wait_seconds").is_null());
    EXPECT_TRUE(process.at("wait_share").is_null());
}

}  // namespace
}  // namespace numatop::test
