#include "ui/curses/screen.h"

#include <absl/strings/ascii.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "profile/history/history.h"
#include "profile/snapshot/losses.h"
#include "test/support/sample_server.h"
#include "test/support/snapshot_builder.h"
#include "test/unit/ui/outputs.h"
#include "ui/views/windows.h"

namespace numatop::ui {
namespace {

using test::snapshot_of;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class ScriptedFeed final : public Feed {
public:
    const Wakeup& changed() const override { return changed_; }
    Update latest() override { return update; }
    void focus(const Focus& focus) override { focused = focus; }
    void refresh() override {}
    void step(int64_t intervals) override { steps += intervals; }

    void go_to(Period period) override { asked = period; }

    Update update;
    std::optional<Period> asked;
    Focus focused;
    int64_t steps = 0;

private:
    Wakeup changed_;
};

// A monitor without a terminal.
struct User {
    explicit User(Snapshot first, Window start = Window::processes) : controls(feed, start) {
        show(std::move(first));
    }

    void show(Snapshot snapshot) {
        feed.update.snapshot = std::make_shared<const Snapshot>(std::move(snapshot));
        ++feed.update.sequence;
        controls.update();
    }

    // Yields the screen after the keys; "v" is Down.
    std::string type(std::string_view keys = "", size_t width = 80, size_t height = 24) {
        for (const char key : keys) controls.press(key == 'v' ? Key::down : Key(key));
        std::string text;
        for (const Line& line : draw_screen(controls, width, height)) text += line.text() + "\n";
        return text;
    }

    std::string selected() {
        for (const Line& line : draw_screen(controls, 80, 24)) {
            if (line.width() == 80 && line.spans().front().tone == Tone::selected)
                return line.text();
        }
        return {};
    }

    ScriptedFeed feed;
    Controls controls;
};

TEST(Line, IsMeasuredCutAndWrappedInColumns) {
    const Line line(
        "a\xe6\x97\xa5\xe6\x9c\xac"
        "b\x1b");
    EXPECT_EQ(line.width(), 10U);
    EXPECT_EQ(line.slice(2, 3).text(), " \xe6\x9c\xac");
    EXPECT_EQ(line.fitted(4).text(), "a ..");
    std::vector<std::string> pieces;
    for (const Line& piece : Line("first words and averyveryverylongword").wrapped(12))
        pieces.push_back(piece.text());
    EXPECT_THAT(pieces,
                testing::ElementsAre("first words", "  and averyv", "  eryverylon", "  gword"));
}

TEST(Screen, HomeAt80By24HasMetersSourceAndRankedProcesses) {
    const std::string screen = User(snapshot_of({})).type();
    EXPECT_THAT(screen,
                HasSubstr("timer 1000 Hz, by CPU time, 2500 samples, 0 lost, 98% whole stacks"));
    EXPECT_THAT(screen, ContainsRegex(
                            "node 0 CPU.\\|+ +55.0%. Mem.\\|+ +8G/16G. Remote.\\|+ *78% \\+-3.\n"));
    EXPECT_THAT(screen, HasSubstr("Finding: postgres runs on node 0"));
    EXPECT_THAT(screen,
                ContainsRegex("100 +postgres +25.0 +75.0 +3.1 .*0:100% +1:75%,0:25%\n200 +redis"));
    EXPECT_THAT(screen, Not(HasSubstr("RMA")));
    EXPECT_THAT(absl::AsciiStrToLower(screen + User(snapshot_of({})).type("?", 80, 60)),
                Not(HasSubstr("gpu")));
}

TEST(Screen, At80ColumnsNamesGiveWayToTheSharesErrorAndCoverage) {
    test::SnapshotBuilder builder;
    builder.process(4194303, "kworker/u5:0-events_unbound");
    builder.region("/usr/lib/x86_64-linux-gnu/some/folder/libjemalloc.so.2");
    for (const int node : {0, 1}) builder.access({2000, node, 1 - node});
    User user(builder.build());
    const std::string home = user.type();
    EXPECT_THAT(home, ContainsRegex("REMOTE% +ERR +.REM.TIME +COVER% +RUNS.ON +MEMORY.ON"));
    EXPECT_THAT(home, ContainsRegex(" 100 0:50%,1:50% 0:50%,1:50%\n"));
    EXPECT_THAT(home, ContainsRegex("Right: [0-9]+ more\n"));
    EXPECT_THAT(user.type("l"), ContainsRegex("COVER%.* \\.\\.[^\n]*/libjemalloc.so.2\n"));
}

TEST(Screen, AFindingIsWrappedAndGetsTheRoom) {
    Snapshot snapshot = snapshot_of({});
    Finding& finding = snapshot.findings.front();
    for (int word = 0; word < 20; ++word) finding.text += fmt::format(" word{}", word);
    finding.advice = std::string(90, 'a');
    finding.evidence.assign(3, finding.text + " end");
    User user(snapshot);
    EXPECT_THAT(user.type(), ContainsRegex("Finding: postgres.*word19\n.*W Findings"));
    const std::string narrow = user.type("w");
    EXPECT_THAT(narrow, ContainsRegex("Run: migratepages 100 1 0\n.*(word19 end.*){3}"));
    EXPECT_THAT(user.type("", 160, 50), ContainsRegex("FINDING\n[^\n]* word7[^-]*word19\n---"));
}

TEST(Screen, RightShowsEveryColumnWhole) {
    User user(snapshot_of({.has_pmu = true}));
    std::set<std::string> headings, seen;
    for (const Column* column : user.controls.browser.table().shown_columns()) {
        if (!column->heading.empty()) headings.insert(column->heading);
    }
    for (int step = 0; step < 9; ++step) {
        const std::string screen = user.type();
        const std::string line = screen.substr(screen.find("\nPID ") + 1);
        for (const std::string_view word : split(lines_of(line).front(), " *")) seen.emplace(word);
        user.controls.press(Key::right);
    }
    EXPECT_EQ(seen, headings);
}

TEST(Screen, AreasWithoutSamplesAreShownOnRequest) {
    test::SnapshotBuilder builder;
    builder.process(1, "app");
    builder.region("/idle");
    builder.region("/busy");
    builder.access({10});
    User user(builder.build());
    EXPECT_THAT(user.type(), HasSubstr("1 process and 1 thread "));
    EXPECT_THAT(user.type("l"), testing::AllOf(HasSubstr("1 more row"), Not(HasSubstr("/idle"))));
    EXPECT_THAT(user.type("."), HasSubstr("/idle"));
}

TEST(Screen, LostSamplesEmptyTheirColumnsAndSayWhy) {
    Snapshot snapshot = snapshot_of({});
    snapshot.quality.lost = 70;
    withhold_cpu_time_after_losses(snapshot);
    EXPECT_THAT(User(snapshot).type(),
                ContainsRegex("Note: 70 samples were lost.*CPU%.*RUNS.ON.*100 +postgres +- "));
}

TEST(Screen, ANoticeThatAsksForNothingIsOnlyInTheStatusWindow) {
    Snapshot snapshot = snapshot_of({});
    snapshot.measurement.notices = {notice(NoticeKind::timer_stands_in, "IBS", "there is no PMU"),
                                    notice(NoticeKind::rate_limited, 100)};
    User user(snapshot);
    EXPECT_THAT(user.type(), testing::AllOf(HasSubstr("Note: The rate"), Not(HasSubstr("IBS"))));
    EXPECT_THAT(user.type("y"), ContainsRegex("IBS.*The rate"));
}

TEST(Screen, OneNodeShowsWhatGoesToMemoryAndRanksByCpu) {
    const std::string screen = User(snapshot_of({.nodes = 1})).type();
    EXPECT_THAT(
        screen,
        ContainsRegex("\\*CPU% .*MEMORY% +CACHED% +KERNEL% .*TOP.FUNCTION\n200 +redis .*lookup\n"));
    EXPECT_THAT(screen, Not(HasSubstr("REMOTE")));
}

TEST(Screen, AllOf64NodesFitAboveTheProcesses) {
    const std::string screen = User(snapshot_of({.nodes = 64})).type();
    EXPECT_THAT(screen, ContainsRegex(
                            "\nCPU +50000000( 0{8}){6} 00000007\nMem +5{8}( 5{8}){7}\nRemote +7-"));
    EXPECT_THAT(screen, HasSubstr("sleeper"));
}

TEST(Screen, EnterLeadsFromAGpuToItsKernels) {
    User user(snapshot_of({.has_gpus = true}));
    EXPECT_THAT(user.type(),
                ContainsRegex("node 1 [^\n]*\n +gpu2 gfx90a, 104 CUs, 37% busy, VRAM 4G of 64G\n"));
    EXPECT_THAT(user.type("u\r"), ContainsRegex("100 +postgres +4G +3"));
    EXPECT_THAT(user.type("\r"), HasSubstr("libblas.so"));
    EXPECT_THAT(user.type("\r"), ContainsRegex("128 .* 4 +vgprs +gemm"));
    EXPECT_THAT(user.type("hn\r"), HasSubstr("eth0 at 0000:0a:00.0"));
}

TEST(Screen, GpuSamplesRankWithTheirStallsAndWithoutMemoryFigures) {
    Snapshot snapshot = snapshot_of({.has_gpus = true});
    snapshot.measurement.source = Source::gpu;
    User user(snapshot);
    EXPECT_THAT(user.type("v"), Not(ContainsRegex("CPU\\[|REMOTE|MEMORY")));
    EXPECT_THAT(user.type("\r"), ContainsRegex(" 350 +WAITCNT +app +parse"));
    EXPECT_THAT(user.type("vx"), ContainsRegex("WAITCNT +100.0 [| ]+ 200 "));
}

TEST(Keys, LeadFromAProcessToTheLoadAndTellTheFeed) {
    User user(snapshot_of({}));
    EXPECT_THAT(user.type("\rLc"), HasSubstr("next_tuple (inlined)  app  heap.h:12"));
    EXPECT_THAT(user.type("a"), HasSubstr("Instructions"));
    EXPECT_THAT(user.selected(), HasSubstr("add rax, [rdi+0x8]"));
    EXPECT_EQ(user.feed.focused, (Focus{.process = ProcessKey{ProcessId{100}},
                                        .listing = {{"/usr/bin/app", "scan"}}}));
    user.type("h\r\r\ro");
    EXPECT_EQ(user.feed.focused, (Focus{ProcessKey{ProcessId{100}}, ThreadId{101}, {}, true}));
    user.type("bbbbb");
    EXPECT_EQ(user.feed.focused, Focus{});
}

TEST(Keys, RankSortAndFilter) {
    User user(snapshot_of({}));
    user.type("5");
    EXPECT_THAT(user.selected(), HasSubstr("redis"));
    user.type("-");
    EXPECT_THAT(user.selected(), HasSubstr("sleeper"));
    EXPECT_THAT(user.type("1"), HasSubstr("RMA(K) is not measured"));
    EXPECT_THAT(user.type("0/USER.sl\r"), Not(HasSubstr("\n100 ")));
    EXPECT_THAT(user.selected(), HasSubstr("redis"));
    user.type(
        "\x1b"
        "c2");
    EXPECT_THAT(user.selected(), ContainsRegex("100.0 +0 +200 .*parse < backend < main"));
    EXPECT_THAT(user.type("hgv\r"), HasSubstr("2 processes and "));
}

TEST(Keys, EveryColumnCanBeSortedByAndIsThenShown) {
    User user(snapshot_of({.has_pmu = true}));
    const size_t columns = user.controls.browser.table().shown_columns().size() - 1;  // but the bar
    std::set<std::string> seen;
    for (size_t step = 0; step < columns; ++step) {
        const std::string screen = user.type(">");
        seen.insert(user.controls.browser.sorted_by());
        EXPECT_THAT(screen, HasSubstr("*" + user.controls.browser.sorted_by()));
    }
    EXPECT_EQ(seen.size(), columns);
    for (int step = 0; step < 9; ++step) user.controls.press(Key::right);
    EXPECT_THAT(user.type("0"), ContainsRegex("\n *100 postgres .* postgresql.service scan\n"));
}

TEST(Updates, TheSelectionStaysOnItsProcessAndPauseHoldsTheFigures) {
    User user(snapshot_of({}));
    user.type("v");
    Snapshot later = snapshot_of({});
    later.processes[1].counts.remote_weight = 9;
    user.show(later);
    EXPECT_THAT(user.selected(), ContainsRegex("redis.*9.00s"));
    user.type(" ");
    user.show(snapshot_of({}));
    EXPECT_THAT(user.type(), ContainsRegex("PAUSED.*9.00s"));
    user.type(" ");
    user.controls.update();
    EXPECT_THAT(user.selected(), ContainsRegex("redis.*0.10s"));
}

TEST(Updates, APausedIntervalGetsItsDisassemblyFromALaterOne) {
    Snapshot first = snapshot_of({});
    first.code.listings.clear();
    User user(first);
    EXPECT_THAT(user.type(" fa", 100), ContainsRegex("has not been read.* 600 .*heap.h:12"));
    Snapshot later = snapshot_of({});
    later.processes[0].tallies.clear();
    user.show(later);
    EXPECT_THAT(user.selected(), ContainsRegex(" 600 .*add rax"));
}

TEST(Updates, EveryWindowSurvivesItsProcessExitingOrExecing) {
    const Snapshot before = snapshot_of({.has_pmu = true, .has_gpus = true});
    test::SnapshotBuilder builder;
    const Snapshot gone = builder.build();
    builder.process(100, "psql").key.generation = 1;
    for (const WindowKind& kind : window_kinds()) {
        SCOPED_TRACE(kind.name);
        User exits(before, kind.window), execs(before, kind.window);
        ASSERT_EQ(exits.controls.browser.visit().place.window, kind.window);
        exits.show(gone);
        execs.show(builder.build());
        const std::string after_exit = exits.type(), after_exec = execs.type();
        if ((kind.needs & kProcess) == 0) continue;
        EXPECT_THAT(after_exit, ContainsRegex("0 processes and.*postgres \\(100\\) has exited"));
        EXPECT_THAT(after_exec, ContainsRegex("psql \\(100\\).*postgres \\(100\\) now runs psql"));
        EXPECT_EQ(execs.feed.focused.process, (ProcessKey{ProcessId{100}, 1}));
    }
}

TEST(Updates, ARecordingKeepsItsWindowThroughAnIntervalWithoutTheProcess) {
    User user(snapshot_of({}));
    user.feed.update.position = {3, 3, 200};
    user.feed.update.history = std::make_shared<History>();
    user.type("l");
    user.show(test::SnapshotBuilder().build());
    EXPECT_THAT(user.type("]}}{)"), ContainsRegex("interval 4 of 200.*Process 100 was not seen"));
    EXPECT_EQ(user.feed.steps, 31);
    user.show(snapshot_of({}));
    EXPECT_THAT(user.type(), HasSubstr("/SYSV0052e2c1"));
}

TEST(Screen, FitsAnySizeAndStaysPrintableUnderRandomKeys) {
    std::vector<Snapshot> snapshots{Snapshot()};
    for (const int nodes : {1, 2, 9, 64}) {
        snapshots.push_back(snapshot_of({nodes, nodes == 2, nodes != 1, kTaint}));
    }
    constexpr std::string_view kKeys =
        "\r\r\r\r\r\r\t\x1b\x7f abcdefghijklmnoprstuvwxy?/<>-01234567[";
    constexpr size_t kSizes[] = {0, 1, 2, 3, 7, 24, 31, 80, 200};
    std::mt19937 random(7);
    User user(snapshots[2]);
    for (int turn = 0; turn < 6000; ++turn) {
        const size_t pick = random() % (kKeys.size() + 8);
        user.controls.press(pick < kKeys.size() ? Key(kKeys[pick])
                                                : Key(raw(Key::up) + pick - kKeys.size()));
        if (turn % 20 == 0) user.show(snapshots[random() % snapshots.size()]);
        const size_t width = kSizes[random() % std::size(kSizes)],
                     height = kSizes[random() % std::size(kSizes)];
        const std::vector<Line> lines = draw_screen(user.controls, width, height);
        ASSERT_EQ(lines.size(), height);
        for (const Line& line : lines) {
            ASSERT_LE(line.width(), width);
            ASSERT_EQ(printable(line.text()), line.text());
        }
    }
}

}  // namespace
}  // namespace numatop::ui
