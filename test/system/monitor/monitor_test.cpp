#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

#include "common/base/files.h"
#include "profile/recording/recording.h"
#include "test/support/sample_server.h"
#include "test/system/monitor/tmux.h"

namespace numatop::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

size_t occurrences(std::string_view text, std::string_view part) {
    size_t count = 0;
    for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
        ++count;
    return count;
}

// Each test has a recording of three intervals.
class Batch : public testing::Test {
protected:
    void SetUp() override { record({}); }

    void record(const SampleServer& server) {
        auto writer = RecordingWriter::start(OutputFile::create(scratch / "run").value()).value();
        for (int second = 0; second < 3; ++second) {
            Snapshot snapshot = snapshot_of(server);
            snapshot.start = std::chrono::seconds(second);
            ASSERT_TRUE(writer.write(snapshot));
        }
    }

    // In the scratch folder, where `numatop` is the built program and there is no terminal.
    Ran shell(const std::string& command) const {
        return run(fmt::format("cd {}; unset TERM; numatop() {{ {} \"$@\"; }}; {}",
                               shell_word(scratch.path()), program, command));
    }

    std::string replay() const {
        return fmt::format("{} -i {}", program, shell_word(scratch / "run"));
    }

    Scratch scratch;
    std::string program = shell_word(numatop_path());
};

class OnTerminal : public Batch {
protected:
    void SetUp() override {
        SKIP_WITHOUT_PROGRAM("tmux");
        Batch::SetUp();
        terminal.emplace();
    }

    std::optional<Tmux> terminal;
};

TEST_F(Batch, DumpsEveryIntervalOfARecordingWithStdinClosed) {
    const Ran ran = shell("numatop -i run -d dump <&-");
    EXPECT_EQ(ran.status, 0) << ran.err;
    EXPECT_EQ(ran.out, "");
    EXPECT_EQ(occurrences(scratch.read("dump"), "\n*** Monitoring 3 processes"), 3U);
    EXPECT_EQ(shell("stat -c %a dump").out, "600\n");
    EXPECT_EQ(shell("numatop -i run").out, scratch.read("dump"));
    EXPECT_EQ(occurrences(shell("numatop -i run --view threads").out,
                          "*** Monitoring all threads in \"postgres\""),
              3U);
}

TEST_F(Batch, TakesPipedKeysAndRunsOnUntilASignal) {
    for (const int signal : {SIGINT, SIGTERM}) {
        std::filesystem::remove(scratch / "dump");
        Background monitor(
            fmt::format("{} --interval 0.2 -d {} <<<N", program, shell_word(scratch / "dump")));
        ASSERT_TRUE(eventually(
            [&] { return occurrences(scratch.read("dump"), "\n*** Node Overview") >= 3; }));
        ::kill(monitor.pid(), signal);
        EXPECT_EQ(monitor.wait(), 0);
        EXPECT_THAT(scratch.read("dump"),
                    HasSubstr("\n<-- User hit the key 'n' (ascii = 110) -->\n"));
        EXPECT_THAT(scratch.read("dump"), Not(HasSubstr("information")));
    }
}

TEST_F(Batch, AnEndlessPipeOfKeysDoesNotSwellTheDump) {
    EXPECT_EQ(shell("numatop -t 0.3 -d dump </dev/zero").status, 0);
    const std::string dump = scratch.read("dump");
    EXPECT_EQ(occurrences(dump, "User hit"), 256 * occurrences(dump, "\n*** "));
}

TEST_F(Batch, ListsIdleProcessesAndStopsAtTheTimeLimit) {
    const Background idle("sleep 600");
    const Ran ran = shell("numatop -t 0.5 -d dump");
    EXPECT_EQ(ran.status, 0) << ran.err;
    EXPECT_THAT(scratch.read("dump"), ContainsRegex(fmt::format("\n +{} +sleep ", idle.pid())));
}

TEST_F(Batch, AFullDiskIsAnError) {
    for (const char* command : {"-i run -d /dev/full", "report -i run -o /dev/full",
                                "report -i run --format json >/dev/full"}) {
        const Ran ran = shell(fmt::format("numatop {}", command));
        EXPECT_EQ(ran.status, 1) << command;
        EXPECT_THAT(ran.err, HasSubstr("No space left on device"));
    }
}

TEST_F(Batch, AMistakeLosesNeitherTheInputNorAnEarlierReport) {
    const std::string recording = scratch.read("run");
    scratch.write("old", "kept");
    for (const auto& [command, cause] :
         {std::pair("report -i run -o ./run", "is the input"),
          {"-i run -d run", "is the input"},
          {"report -i run -f run", "is the input"},
          {"report -i - -o run <run", "is the input"},
          {"report -t 0.1 -o run", "holds recorded samples"},
          {"record -i run -o new -f ./new", "is the log too"},
          {"-t 0.1 -d run", "holds recorded samples"},
          {"report -i missing -o old", "missing"},
          {"-i missing -d old", "missing"},
          {"report -i run --format json --view nodes -o old", "--view applies"},
          {"report -o /missing/out -- touch ran", "/missing/out"}}) {
        const Ran ran = shell(fmt::format("numatop {}", command));
        EXPECT_EQ(ran.status, 1) << command;
        EXPECT_THAT(ran.err, HasSubstr(cause));
    }
    EXPECT_EQ(scratch.read("run"), recording);
    EXPECT_EQ(scratch.read("old"), "kept");
    EXPECT_FALSE(std::filesystem::exists(scratch / "ran"));
}

TEST_F(Batch, TheFirstLevelOfTheLogHasTheProblems) {
    EXPECT_EQ(shell("numatop report -i missing -l 1 -f log").status, 1);
    EXPECT_THAT(scratch.read("log"), HasSubstr("missing"));
}

TEST_F(Batch, StandardOutputByNameIsAppendedTo) {
    scratch.write("log", "earlier\n");
    EXPECT_EQ(shell("numatop report -i run -o /dev/stdout >>log").status, 0);
    EXPECT_THAT(scratch.read("log"), testing::StartsWith("earlier\nnumatop"));
}

TEST_F(Batch, ALineThatWouldMeasureSomethingElseIsRefused) {
    for (const auto& [arguments, cause] :
         {std::pair("-i run report -t 0.1", "write numatop report first"),
          {"report -t 0.1 -i ''", "the name is empty"},
          {"report -t 0.1 --cgroup ''", "the name is empty"},
          {"report -t 0.1 --", "missing after --"},
          {"report ./app", "goes after --"},
          {"report --nope", "no option --nope"},
          {"info -- app", "'app' was not expected"}}) {
        const Ran ran = shell(fmt::format("numatop {}", arguments));
        EXPECT_EQ(ran.status, 2) << arguments;
        EXPECT_THAT(ran.err, HasSubstr(cause));
    }
    EXPECT_EQ(shell("numatop -i run -s HIGH -l 2 -o ignored -d dump").status, 0);
}

TEST_F(Batch, ReportsSumTheWholeRun) {
    EXPECT_THAT(shell("numatop report -i run").out, StartsWith("numatop: 3.0 s, timer"));
    EXPECT_THAT(shell("numatop report -i run --format folded --by remote").out,
                StartsWith("postgres;main;backend;execute;scan;next_tuple 1500\n"));
    EXPECT_THAT(
        shell("numatop report -i run --format CSV --view Functions --by local --top 1").out,
        ContainsRegex("^PID,PROC,SHARE%,[^\n]*,REMOTE,LOCAL,[^\n]*\n100,postgres,100,+0,600,[^\n]*"
                      "parse\n200,[^\n]*\n$"));
}

TEST_F(OnTerminal, KeysLeadToTheLoadAndMoveInTime) {
    terminal->start(replay());
    ASSERT_TRUE(terminal->shows("sum of the run"));
    terminal->press("]");
    ASSERT_TRUE(terminal->shows("interval 1 of 3"));
    terminal->press("Down Up Enter l Enter");
    ASSERT_TRUE(terminal->shows("placed by  ~512M on node 1"));
    terminal->press("c a ] ]");
    ASSERT_TRUE(terminal->shows("interval 3 of 3"));
    EXPECT_TRUE(terminal->shows("add rax, [rdi+0x8]"));
    terminal->press("F1");
    EXPECT_TRUE(terminal->shows("Help"));
    terminal->press("x q");
    EXPECT_TRUE(terminal->is_restored());
    terminal->type_line("echo status $?.");
    EXPECT_TRUE(terminal->shows("status 0."));
}

TEST_F(OnTerminal, TakesKeysFromAPipeAndThenFromTheKeyboardWhileItDumps) {
    terminal->type_line(fmt::format("echo N | {} -d {}", replay(), shell_word(scratch / "dump")));
    ASSERT_TRUE(terminal->shows("Nodes ("));
    terminal->press("Enter");
    ASSERT_TRUE(terminal->shows("Node 0 ("));
    terminal->press("q");
    ASSERT_TRUE(terminal->is_restored());
    EXPECT_THAT(scratch.read("dump"),
                ContainsRegex("Monitoring 3.*Node Overview.*ascii = 13.*Node0 information"));
}

TEST_F(OnTerminal, IsRestoredAfterEverySignal) {
    for (const int signal :
         {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGUSR1, SIGXCPU, SIGRTMIN + 1}) {
        terminal->type_line("ulimit -c 0");
        const pid_t pid = terminal->start(replay());
        ASSERT_TRUE(terminal->shows("postgres"));
        ::kill(pid, signal);
        ASSERT_TRUE(eventually([&] { return ::kill(pid, 0) != 0; }));
        ASSERT_TRUE(terminal->is_restored()) << signal;
    }
}

TEST_F(OnTerminal, IsHandedBackAcrossCtrlZAndABackgroundSpell) {
    const pid_t pid = terminal->start(replay());
    ASSERT_TRUE(terminal->shows("postgres"));
    terminal->press("C-z");
    ASSERT_TRUE(terminal->shows("Stopped"));
    ASSERT_TRUE(terminal->is_restored());
    terminal->type_line("bg; fg");
    ASSERT_TRUE(terminal->shows("postgres"));
    terminal->press("n");
    ASSERT_TRUE(terminal->shows("Nodes ("));

    ::kill(pid, SIGSTOP);
    ASSERT_TRUE(terminal->shows("prompt:"));
    terminal->type_line("clear; echo cleared $?.");
    ASSERT_TRUE(terminal->shows("cleared 0."));
    terminal->type_line("fg");
    ASSERT_TRUE(terminal->shows("Nodes ("));
    terminal->press("q");
    EXPECT_TRUE(terminal->is_restored());
}

TEST_F(OnTerminal, SurvivesAOneByOneWindowAndEndsWithItsTerminal) {
    record({.nodes = 64});
    // With SIGHUP ignored or not, it must notice.
    const pid_t pid = terminal->start(fmt::format("env --ignore-signal=HUP {}", replay()));
    ASSERT_TRUE(terminal->shows("postgres"));
    terminal->tmux("resize-window -x 1 -y 1");
    ASSERT_TRUE(eventually([&] { return terminal->screen().size() <= 2; }));
    terminal->press("Enter c Tab x End Right h");
    terminal->tmux("resize-window -x 200 -y 60");
    EXPECT_TRUE(terminal->shows("TOP.FUNCTION"));
    terminal.reset();
    EXPECT_TRUE(eventually([&] {
        const Result<std::string> status = read_file(fmt::format("/proc/{}/status", pid));
        return !status || field_of(*status, "State").value_or("Z").starts_with('Z');
    }));
}

TEST_F(OnTerminal, ShowsHostileNamesAsTextAndObeysNoColor) {
    record({.taint = "\x1b]2;owned\a\xe6\x97\xa5"});
    for (const std::string refusal : {"", "1"}) {
        terminal->start(fmt::format("env NO_COLOR={} {}", refusal, replay()));
        ASSERT_TRUE(terminal->shows("Threads of \\x1b]2;owned\\x07\xe6\x97\xa5postgres (100)"));
        EXPECT_THAT(terminal->tmux("display -p '#{pane_title}'"), Not(HasSubstr("owned")));
        EXPECT_EQ(terminal->tmux("capture-pane -e -p").find("\x1b[36m") == std::string::npos,
                  !refusal.empty());
        terminal->press("q");
        ASSERT_TRUE(terminal->is_restored());
    }
}

TEST_F(OnTerminal, FollowsALiveProcessThroughItsExecAndItsExit) {
    SKIP_UNLESS_ROOT();
    shell("mkfifo go; ln -s /bin/sh target-sh");
    Background target(fmt::format("{} -c 'read line <\"$0\"; exec sleep 600' {}",
                                  shell_word(scratch / "target-sh"), shell_word(scratch / "go")));
    const Background bystander("sleep 600");
    terminal->start(
        fmt::format("{} --interval 0.2 -p {},{}", program, target.pid(), bystander.pid()));
    ASSERT_TRUE(terminal->shows(" target-sh "));
    terminal->press("/ target-sh Enter Enter");
    ASSERT_TRUE(terminal->shows("target-sh ("));
    shell("echo >go");
    ASSERT_TRUE(terminal->shows("now runs sleep"));
    ::kill(target.pid(), SIGKILL);
    target.wait();
    EXPECT_TRUE(terminal->shows(fmt::format("sleep ({}) has exited.", target.pid())));
}

TEST_F(OnTerminal, TheTimeLimitEndsTheScreenOfAFile) {
    terminal->type_line(fmt::format("{} -t 0.3; echo status $?.", replay()));
    EXPECT_TRUE(terminal->shows("status 0."));
}

TEST_F(OnTerminal, UnderSudoTheCommandOwnsTheFileThatTakesItsOutput) {
    SKIP_UNLESS_ROOT();
    std::filesystem::permissions(scratch.path(), std::filesystem::perms::all);
    terminal->type_line(fmt::format(
        "TMPDIR={} SUDO_UID=65534 {} -- sh -c 'echo said >/dev/stderr'; echo status $?.",
        shell_word(scratch.path()), program));
    ASSERT_TRUE(terminal->shows("EXITED"));
    terminal->press("q");
    ASSERT_TRUE(terminal->shows("status 0."));
    EXPECT_EQ(shell("stat -c '%u %a' numatop-output-*; cat numatop-output-*").out,
              "65534 600\nsaid\n");
}

TEST_F(OnTerminal, AnUnknownTerminalTypeIsNamed) {
    terminal->start(fmt::format("env TERM=no-such {}", replay()));
    EXPECT_TRUE(terminal->shows("the terminal type 'no-such' is unknown"));
}

}  // namespace
}  // namespace numatop::test
