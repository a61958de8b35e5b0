#include <absl/strings/ascii.h>
#include <gmock/gmock.h>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/sample_server.h"
#include "test/support/snapshot_builder.h"
#include "test/unit/ui/outputs.h"

namespace numatop::ui {
namespace {

using test::snapshot_of;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(TextReport, SummariesAreBriefButFunctionsAndViewsAreWhole) {
    test::SnapshotBuilder builder;
    builder.process(1, "app");
    builder.region("[anon]");
    builder.access({50, 0, 1, {"find(Key const&)", "run(int)"}});
    const Snapshot snapshot = builder.build();
    const std::string report = squeezed(report_of(snapshot, {.width = 200}));
    EXPECT_THAT(report, HasSubstr(" find\n"));
    EXPECT_THAT(report, HasSubstr("50 samples: find < run\n"));
    EXPECT_THAT(report, HasSubstr(" app find(Key const&)\n"));
    EXPECT_THAT(squeezed(report_of(snapshot, {.is_full = true})),
                HasSubstr("CPU.NODE MEM0 MEM1\n 0 0.0 100.0\n\n"));
    EXPECT_THAT(view_csv(snapshot, Window::chains), HasSubstr("find(Key const&) < run(int)"));
    EXPECT_THAT(dump_of(snapshot, {}), HasSubstr("find(Key const&)"));
}

TEST(TextReport, OpensWithFindingsAndNamesGpusOnlyWhereThereAreSome) {
    const std::string report = report_of(snapshot_of({}));
    EXPECT_THAT(
        report,
        StartsWith(
            "numatop: 1.0 s, timer 1000 Hz, by CPU time, 2500 samples, 0 lost, 98% whole stacks\n\n"
            "Findings\n  1. remote-memory"));
    EXPECT_THAT(report, HasSubstr("Run: migratepages 100 1 0\n"));
    EXPECT_THAT(
        report,
        HasSubstr("Process postgres (100): 75.0% remote +-3.1, 1000 samples, 95% covered\n"));
    EXPECT_THAT(absl::AsciiStrToLower(report), Not(HasSubstr("gpu")));
    EXPECT_THAT(report_of(snapshot_of({.has_gpus = true})), HasSubstr("gfx90a"));
    EXPECT_THAT(report_of(snapshot_of({.nodes = 1})), Not(HasSubstr("REMOTE")));
}

TEST(TextReport, FitsAFewScreensAndItsWidthWhateverItHolds) {
    test::SnapshotBuilder builder;
    const std::string long_name(8000, 'x');
    for (int pid = 1; pid <= 30; ++pid) {
        builder.process(pid, "app");
        builder.snapshot().findings.push_back({.text = "It is slow", .advice = "Move it"});
        for (int area = 0; area < 30; ++area) {
            builder.region("/" + long_name);
            builder.access({10, 0, 1, std::vector(40, fmt::format("{}{}", area, long_name))});
        }
    }
    Snapshot snapshot = builder.build();
    snapshot.quality.whole_stacks = 1;
    for (const size_t width : {80, 100}) {
        const std::string report = report_of(snapshot, {.width = width});
        EXPECT_LT(std::ranges::count(report, '\n'), 160);
        for (const std::string_view line : lines_of(report)) ASSERT_LE(line.size(), width) << line;
    }
}

TEST(WrappedCommand, GivesTheShellTheSameWords) {
    const std::string words = fmt::format(
        "plain-and-rather-long-word {} {} \"two  words\" {} a\\ b", shell_word("it's  a long name"),
        shell_word(kTaint + kTaint), shell_word(std::string(40, '\\')));
    const std::string command = "printf '<%s>' " + words + " && echo";
    std::string script = command + "\n";
    constexpr size_t kWidths = 50;
    for (size_t width = 12; width < 12 + kWidths; ++width) {
        for (const Line& line : Line().add_command(command, Tone::plain).wrapped(width)) {
            EXPECT_LE(line.width(), width);
            script += line.text() + "\n";
        }
    }
    const test::Scratch scratch;
    const std::string once = test::run(command).out;
    std::string expected;
    for (size_t copy = 0; copy <= kWidths; ++copy) expected += once;
    EXPECT_THAT(once, HasSubstr("<it's  a long name>"));
    EXPECT_EQ(test::run("bash " + scratch.write("script", script)).out, expected);
}

}  // namespace
}  // namespace numatop::ui
