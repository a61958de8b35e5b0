#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop {
namespace {

using nlohmann::json;
using testing::HasSubstr;

std::string report(const std::string& arguments) {
    return test::numatop_path() + " report --format json " + arguments;
}

uint64_t samples_in(const json& process, std::string_view function) {
    uint64_t samples = 0;
    for (const json& entry : process["functions"]) {
        if (entry["name"].get<std::string>().starts_with(function)) {
            samples += entry["samples"].get<uint64_t>();
        }
    }
    return samples;
}

class LiveInput : public testing::Test {
protected:
    void SetUp() override { SKIP_UNLESS_ROOT(); }

    // Attaches to the waiting workload, lets it go, and yields the report that its exit ends.
    json watch(const std::string& mode) {
        test::Background target(test::workload_path("lifecycle") + " " + mode);
        EXPECT_EQ(target.read_line(), "ready");
        test::Background monitor(
            report(fmt::format("-p {} -F 1000 --interval 0.1 -o {} -l 2 -f {}", target.pid(),
                               scratch_ / "out", scratch_ / "log")));
        EXPECT_TRUE(has_attached());
        ::kill(target.pid(), SIGUSR1);
        EXPECT_EQ(monitor.wait(), 0);
        return json::parse(scratch_.read("out"));
    }

    bool has_attached() {
        return test::eventually(
            [&] { return scratch_.read("log").find("interval of") != std::string::npos; });
    }

    test::Scratch scratch_;
};

// Each workload burns 0.4 s, or 400 samples, less what a busy hypervisor takes away.
constexpr uint64_t kEnoughSamples = 150;

TEST_F(LiveInput, FollowsAThreadThatStartsLaterOrOutlivesTheLeader) {
    for (const char* mode : {"late-thread", "leader-exits"}) {
        const json process = watch(mode)["processes"][0];
        EXPECT_GT(samples_in(process, "lifecycle::burn"), kEnoughSamples) << mode;
        EXPECT_THAT(process.dump(), HasSubstr("late-worker")) << mode;
    }
}

TEST_F(LiveInput, NamesTheCodeOfChildrenThatLiveAMillisecond) {
    const json result = watch("short-lived");
    uint64_t samples = 0;
    for (const json& process : result["processes"])
        samples += samples_in(process, "lifecycle::burn");
    EXPECT_GT(samples, kEnoughSamples);
}

TEST_F(LiveInput, FollowsDlopenAndExec) {
    EXPECT_GT(samples_in(watch("dlopen")["processes"][0], "adler32"), kEnoughSamples);
    EXPECT_GT(samples_in(watch("exec")["processes"][0], "lifecycle::burn"), kEnoughSamples);
}

TEST_F(LiveInput, ACommandsStatusIsOursAndItsOutputStaysOutOfTheReport) {
    const test::Ran ran = test::run(report("-- sh -c 'echo noise; exit 7'"));
    EXPECT_EQ(ran.status, 7);
    EXPECT_EQ(json::parse(ran.out)["version"], 1);
    EXPECT_THAT(ran.err, HasSubstr("noise"));
    EXPECT_EQ(test::run(report("-- sh -c 'kill -TERM $$'")).status, 128 + SIGTERM);
    EXPECT_EQ(test::run(report("-- no-such-program")).status, 127);
    EXPECT_EQ(test::run(report("-- " + scratch_.write("text", ""))).status, 126);
    EXPECT_EQ(test::run(report("-o " + scratch_ / "out" + " -- echo mine")).out, "mine\n");
}

TEST_F(LiveInput, TheTimeLimitLeavesTheCommandRunning) {
    const test::Ran ran = test::run(report("-t 0.2 -- sleep 600"));
    EXPECT_EQ(ran.status, 0);
    ASSERT_THAT(ran.err, HasSubstr("runs on as pid"));
    EXPECT_EQ(::kill(parse_integer<int>(words_of(ran.err).back()).value(), SIGKILL), 0);
}

TEST_F(LiveInput, UnderSudoTheCommandRunsAsTheInvokingUser) {
    const std::string sudo = "SUDO_UID=65534 SUDO_GID=65534 ";
    const std::string command = "-o /dev/null -- sh -c 'id -u; id -G'";
    EXPECT_EQ(test::run(sudo + report(command)).out, "65534\n65534\n");
    EXPECT_THAT(test::run(sudo + report("--as-root " + command)).out, testing::StartsWith("0\n"));
}

TEST_F(LiveInput, AProcessTooLargeToWalkHasItsResidencyEstimated) {
    constexpr uint64_t kMiB = 1536;
    test::Background target(fmt::format("{} resident {}", test::workload_path("lifecycle"), kMiB));
    ASSERT_EQ(target.read_line(), "ready");
    const json result =
        json::parse(test::run(report(fmt::format("-t 0.3 -p {}", target.pid()))).out);
    const json& residency = result["processes"][0]["residency"];
    EXPECT_GT(residency["estimated_from_pages"], 1000);
    double bytes = 0;
    for (const json& node : residency["nodes"]) bytes += node["bytes"].get<double>();
    EXPECT_NEAR(bytes / (1 << 20), kMiB, 16);

    // It takes a while to exit, and its exit still ends the run.
    const std::string log = scratch_ / "log";
    test::Background monitor(
        report(fmt::format("-p {} --interval 0.1 -o /dev/null -l 2 -f {}", target.pid(), log)));
    ASSERT_TRUE(has_attached());
    ::kill(target.pid(), SIGKILL);
    EXPECT_EQ(monitor.wait(), 0);
}

TEST(BadInput, IsRefusedWithItsCause) {
    const test::Scratch scratch;
    const std::pair<std::string, std::string> cases[] = {
        {"-p 4194303", "there is no process 4194303"},
        {"-p redis", "'redis' is not a process id"},
        {"-p 1 -- true", "-p and -- COMMAND are different inputs"},
        {"-- no-such-program", "cannot run no-such-program: No such file"},
        {"-t 0", "is not a number of seconds"},
        {"-t nan", "is not a number of seconds"},
        {"-i " + scratch.write("empty", ""), "empty is empty"},
        {"-i " + scratch.write("text", "hello"), "is not a numatop recording"},
        {"-i " + scratch.path(), "Is a directory"},
    };
    for (const auto& [arguments, cause] : cases) {
        const test::Ran ran = test::run(report(arguments));
        EXPECT_NE(ran.status, 0) << arguments;
        EXPECT_THAT(ran.err, HasSubstr(cause)) << arguments;
    }
}

}  // namespace
}  // namespace numatop
