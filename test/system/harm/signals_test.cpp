// How numatop ends, and what it holds on to meanwhile.
#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "common/os/root.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

bool has_open(pid_t pid, std::string_view part_of_name) {
    const os::Root folder(fmt::format("/proc/{}/fd", pid));
    return std::ranges::any_of(folder.list(""), [&](const std::string& fd) {
        return folder.read_link(fd).value_or("").find(part_of_name) != std::string::npos;
    });
}

bool is_sampling(const Background& program) {
    return has_open(program.pid(), "perf_event");
}

class Ending : public testing::Test {
protected:
    void SetUp() override { SKIP_UNLESS_ROOT(); }

    // A pipe that is full already, and that nobody will read.
    std::string blocked_pipe() {
        std::string path = scratch / "pipe";
        ::mkfifo(path.c_str(), 0600);
        pipe_.reset(::open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
        while (write_all(pipe_.get(), bytes_of(std::string(4096, 'x')))) {
        }
        return path;
    }

    // Takes a while to clean up after SIGINT, and then exits with 7.
    std::string slow_command() const {
        return "sh " + scratch.write("slow", R"(trap 'sleep 1.5; exit 7' INT
                                                echo ready
                                                while :; do sleep 0.1; done)");
    }

    Scratch scratch;

private:
    UniqueFd pipe_;
};

TEST_F(Ending, WithABlockedOutputSamplingStopsOnTimeAndASecondSignalEndsIt) {
    for (const std::string command : {"report", "record -o -", "-d -"}) {
        for (const int signal : {0, SIGTERM}) {
            SCOPED_TRACE(fmt::format("{}, signal {}", command, signal));
            Background numatop(fmt::format("{0} {1} -p {2} --interval 0.05 -t {3} -l 2 -f {4} >{4}",
                                           numatop_path(), command, ::getpid(),
                                           signal == 0 ? 0.7 : 600, blocked_pipe()));
            ASSERT_TRUE(eventually([&] { return is_sampling(numatop); }));
            std::this_thread::sleep_for(200ms);
            ::kill(numatop.pid(), signal);
            ASSERT_TRUE(eventually([&] { return !is_sampling(numatop); }, 10s));
            if (signal == 0) ::kill(numatop.pid(), SIGINT);
            std::this_thread::sleep_for(500ms);
            ::kill(numatop.pid(), SIGHUP);
            EXPECT_EQ(numatop.wait(), 128 + SIGHUP);
        }
    }
}

TEST_F(Ending, AClosedPipeEndsItWithoutAWord) {
    for (const std::string command : {"-d - --interval 0.05", "record -o - --interval 0.05",
                                      "report -t 0.05", "info", "--help"}) {
        const Ran ran =
            run(fmt::format("exec 3> >(:); wait $!; {} {} >&3", numatop_path(), command));
        EXPECT_EQ(ran.status, 128 + SIGPIPE) << command;
        EXPECT_THAT(ran.err, testing::Not(testing::ContainsRegex("pipe|cannot write"))) << command;
    }
}

TEST_F(Ending, AfterCtrlCTheCommandIsWaitedForAndItsStatusIsOurs) {
    for (const std::string command : {"report -o", "record --force -o", "-d"}) {
        Background numatop(fmt::format("env --default-signal {} {} {} -- {} 2>/dev/null",
                                       numatop_path(), command, scratch / command.substr(0, 3),
                                       slow_command()));
        ASSERT_EQ(numatop.read_line(), "ready");
        ::kill(-numatop.pid(), SIGINT);
        EXPECT_EQ(numatop.wait(), 7) << command;
        EXPECT_NE(scratch.read(command.substr(0, 3)), "");
    }
}

TEST_F(Ending, ASignalToUsAloneLeavesTheCommandRunning) {
    Background numatop(fmt::format("env --default-signal {} report -o /dev/null -- {} 2>{}",
                                   numatop_path(), slow_command(), scratch / "err"));
    ASSERT_EQ(numatop.read_line(), "ready");
    ::kill(numatop.pid(), SIGINT);
    EXPECT_EQ(numatop.wait(), 0);
    EXPECT_THAT(scratch.read("err"), HasSubstr("runs on as pid"));
}

TEST_F(Ending, AFileSystemCanBeUnmountedSoonAfterItsProgramAndTheNamesStay) {
    if (run("unshare -m mount -t tmpfs none " + scratch.path()).status != 0)
        GTEST_SKIP() << "needs a mount namespace";
    const std::string script = scratch.write(
        "script", fmt::format(R"(set -e
        cd {0}; mkdir disk; mount -t tmpfs none disk; cp {2} disk/app
        {1} report --interval 600 --format folded -o folded -- sh -c '
            (ulimit -t 1; exec disk/app kib=64); touch ended; exec sleep 12' >/dev/null &
        until [ -e ended ]; do sleep 0.1; done
        SECONDS=0
        until umount disk 2>/dev/null; do ((SECONDS < 10)); sleep 0.2; done
        ((SECONDS > 0)) || echo it was never held
        kill $!; wait; grep -c '^app;.*main' folded)",
                              scratch.path(), numatop_path(), workload_path("placement")));
    Background shell("unshare -m bash " + script + " 2>/dev/null");
    EXPECT_THAT(shell.read_line(), testing::MatchesRegex("[1-9][0-9]*")) << scratch.read("folded");
}

TEST_F(Ending, TimeoutStillGetsItsReport) {
    const Ran ran = run(fmt::format("timeout 1 {} report --format json", numatop_path()));
    EXPECT_THAT(ran.out, HasSubstr("\"findings\""));
}

}  // namespace
}  // namespace numatop::test
