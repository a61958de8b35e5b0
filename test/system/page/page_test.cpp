#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <random>

#include "common/base/files.h"
#include "common/base/safe_text.h"
#include "profile/recording/recording.h"
#include "test/support/programs.h"
#include "test/support/sample_server.h"
#include "test/support/scratch.h"
#include "test/support/snapshot_builder.h"

namespace numatop::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Texts = std::vector<std::string>;

// 2027-01-02 03:00:00 UTC
constexpr std::chrono::seconds kStart{1'798'858'800};

constexpr int kLimitSeconds = 600;  // a million samples on a busy machine

class Page : public testing::Test {
protected:
    void SetUp() override { SKIP_WITHOUT_PROGRAM("chromium"); }

    void record(const std::string& name, int count, const std::function<Snapshot(int)>& interval) {
        auto writer = RecordingWriter::start(OutputFile::create(scratch / name).value()).value();
        for (int second = 0; second < count; ++second) {
            Snapshot snapshot = interval(second);
            snapshot.start += std::chrono::seconds(second);
            snapshot.unix_start = kStart + snapshot.start;
            snapshot.machine.host_name += "db1";
            snapshot.machine.kernel_release = "6.1.0";
            ASSERT_TRUE(writer.write(snapshot));
        }
    }

    std::string numatop(const std::string& arguments) const {
        const Ran ran = run(fmt::format("cd {}; TZ={} {} {}", shell_word(scratch.path()), zone,
                                        shell_word(numatop_path()), arguments),
                            kLimitSeconds);
        EXPECT_EQ(ran.status, 0) << ran.err;
        return ran.out;
    }

    // Opens the page and runs `steps`, which note what they see in `seen`; see reader.js.
    json read(const std::string& page, std::string_view steps) const {
        const std::string path = scratch.write(
            "read.html", fmt::format("{}<script type=module>{}\nreport((seen) => {{{}}});</script>",
                                     page, read_file("test/system/page/reader.js").value(), steps));
        const Ran ran = run(fmt::format(
            "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync "
            "--disable-background-networking --disable-component-update --window-size=1300,900 "
            "--enable-logging=stderr --user-data-dir={} {} --dump-dom {}",
            shell_word(scratch / "profile"), ::geteuid() == 0 ? "--no-sandbox" : "",
            shell_word(path)));
        EXPECT_THAT(ran.err, Not(HasSubstr(":CONSOLE")));
        const size_t start = ran.out.rfind("SEEN:") + 5;
        json seen = json::parse(
            absl::HexStringToBytes(ran.out.substr(start, ran.out.rfind(":END") - start)));
        EXPECT_EQ(seen.value("error", ""), "");
        return seen;
    }

    Scratch scratch;
    std::string zone = "UTC";
};

// For a minute `steady` is local. `burst` is local too, but for seconds 20 to 29.
Snapshot second_with_a_burst(int second) {
    const bool is_remote = second >= 20 && second < 30;
    SnapshotBuilder builder;
    builder.process(10, "steady");
    builder.region("[heap]");
    builder.access({300, 1, 1, {"parse", "main"}});
    builder.process(20, "burst");
    builder.region("near");
    if (!is_remote) builder.access({900, 0, 0, {"sum", "work", "main"}});
    builder.region("far");
    if (is_remote) {
        builder.access({900, 0, 1, {"chase", "work", "main"}});
        builder.frame("chase").source = {{"chase", "src/chase.c", 7}};
    }
    return builder.build();
}

TEST_F(Page, ARangeOrAProcessNarrowsEverySection) {
    record("run", 60, second_with_a_burst);
    const json seen = read(numatop("report -i run --format html"), R"js(
        seen.head = texts("#summary h1, #summary p");
        seen.whole = look();
        drag(20.5 / 60, 29.5 / 60);
        seen.burst = look();
        press(all(".handle")[1], "ArrowRight", 10);
        press(all(".handle")[0], "ArrowRight", 10);
        seen.later = look();
        press(document.body, "Escape");
        withText("#processes button", "steady").click();
        seen.steady = look();
        press(document.body, "Escape");
        search("WOR");
        seen.matched = texts(".frame.match").concat(texts("#flame .controls span"));
        press(one(".flame"), "ArrowDown", 3);
        press(one(".flame"), "Enter");
        seen.zoomed = texts(".frame:not(.outer)");)js");
    EXPECT_THAT(Texts(seen["head"]),
                ElementsAre("db1", AllOf(HasSubstr("Linux 6.1.0"), HasSubstr("timer 1000 Hz"),
                                         HasSubstr("2027-01-02 03:00:00 UTC"))));
    const json report = json::parse(numatop("report -i run --format json"))["processes"][0];
    EXPECT_THAT(
        Texts(seen["whole"]["processes"]).at(0),
        HasSubstr(fmt::format("|{:.1f}% ±{:.1f}|54,000", 100 * double(report["remote_share"]),
                              100 * double(report["remote_share_error"]))));

    const json& burst = seen["burst"];
    EXPECT_THAT(Texts(burst["scope"]), ElementsAre(HasSubstr("03:00:20 to 03:00:30")));
    EXPECT_THAT(Texts(burst["tiles"]), Contains(HasSubstr("Remote share75.0%")));
    EXPECT_THAT(Texts(burst["flows"]),
                ElementsAre("node 0|node 1|remote|21|75.0%", "node 1|node 1|local|10|25.0%"));
    EXPECT_THAT(Texts(burst["processes"]).at(0),
                AllOf(HasSubstr("burst (20)|"), HasSubstr("|9,000")));
    EXPECT_THAT(Texts(burst["frames"]), AllOf(Contains("chase"), Not(Contains("sum"))));
    EXPECT_THAT(Texts(burst["objects"]), ElementsAre(HasSubstr("far"), HasSubstr("[heap]")));
    EXPECT_THAT(Texts(burst["lines"]).at(0), HasSubstr("chase.c:7|chase|burst (20)|"));

    EXPECT_THAT(Texts(seen["later"]["scope"]), ElementsAre(HasSubstr("03:00:30 to 03:00:40")));
    EXPECT_THAT(Texts(seen["later"]["frames"]), AllOf(Contains("sum"), Not(Contains("chase"))));
    EXPECT_THAT(Texts(seen["steady"]["frames"]), ElementsAre("all", "steady", "main", "parse"));
    EXPECT_THAT(Texts(seen["steady"]["flows"]), ElementsAre("node 1|node 1|local|10|100.0%"));
    EXPECT_THAT(Texts(seen["matched"]), ElementsAre("work", "75.0% matches"));
    EXPECT_THAT(Texts(seen["zoomed"]), ElementsAre("work", "sum", "chase"));
}

// Of the 900 samples of `burst`, 600 wait. One stray sample of `idle` waits for remote memory.
Snapshot second_with_wait(int second) {
    const int node = second >= 20 && second < 25 ? 1 : 0;
    SnapshotBuilder builder;
    builder.snapshot().measurement.has_wait = true;
    builder.process(10, "steady");
    builder.region("[heap]");
    builder.access({300, 1, 1, {"parse", "main"}}).key.wait = Wait::computing;
    builder.process(20, "burst");
    builder.region("table");
    builder.access({600, 0, node, {"chase", "main"}}).key.wait = Wait::waiting;
    builder.access({300, 0, node, {"hash", "main"}}).key.wait = Wait::computing;
    builder.process(30, "idle");
    if (second == 0) builder.access({1, 0, 1, {"poll"}}).key.wait = Wait::waiting;
    return builder.build();
}

TEST_F(Page, WaitAndEpisodesAreThoseOfTheReport) {
    record("run", 100, second_with_wait);
    const json seen = read(numatop("report -i run --format html"), R"js(
        seen.whole = look();
        seen.tracks = texts(".track.episodes");
        seen.bars = all(".episode").map(({ style }) => `${style.left} ${style.width}`);
        one(".finding .chip").click();
        seen.episode = look();
        seen.shades = all(".frame").map((frame) => `${frame.textContent} ${frame.classList[1]}`);
        drag(0.505, 0.595);
        seen.after = look();)js");
    const json finding = json::parse(numatop("report -i run --format json"))["findings"].at(0);
    EXPECT_THAT(Texts(seen["whole"]["findings"]),
                ElementsAre(AllOf(HasSubstr(finding["text"]), HasSubstr(finding["advice"]),
                                  HasSubstr("03:00:20 to 03:00:25"), Not(HasSubstr("Copy")))));
    EXPECT_THAT(Texts(seen["whole"]["tiles"]), Contains("Remote wait3.00 s2.5% of 120 s sampled"));
    EXPECT_THAT(Texts(seen["whole"]["processes"]),
                ElementsAre(HasSubstr("burst (20)|3.00 s|90.00 s"), HasSubstr("steady (10)|0.00 s"),
                            HasSubstr("idle")));
    EXPECT_THAT(Texts(seen["tracks"]), ElementsAre("1burst: remote-memory"));
    EXPECT_THAT(Texts(seen["bars"]), ElementsAre("20% 5%"));

    EXPECT_THAT(Texts(seen["episode"]["scope"]), ElementsAre(HasSubstr("03:00:20 to 03:00:25")));
    EXPECT_THAT(Texts(seen["episode"]["tiles"]),
                Contains("Remote wait3.00 s50.0% of 6.00 s sampled"));
    EXPECT_THAT(Texts(seen["shades"]),
                testing::IsSupersetOf({"all heat3", "chase heat4", "hash heat0", "steady heat0"}));
    EXPECT_THAT(Texts(seen["after"]["findings"]), testing::IsEmpty());
    EXPECT_THAT(Texts(seen["after"]["tiles"]), Contains(HasSubstr("Remote wait0.00 s")));
}

// The recorder is down from 03:00:10.6 to 04:00:10.6 UTC. At 04:00 UTC, the clocks go forward.
TEST_F(Page, TimesAreTheReportsAcrossAGapAndAChangeOfClocks) {
    zone = "AAA0BBB,J2/4,J300";
    record("run", 30, [](int second) {
        Snapshot snapshot = second_with_a_burst(second);
        snapshot.start = std::chrono::milliseconds(600) + std::chrono::hours(second >= 10 ? 1 : 0);
        return snapshot;
    });
    const json seen = read(numatop("report -i run --format html"), R"js(
        seen.episodes = texts(".finding .chip");
        seen.gaps = all(".gap").map(({ style }) => Math.round(parseFloat(style.width)));)js");
    EXPECT_THAT(numatop("report -i run"), HasSubstr("05:00:21 to 05:00:31"));
    EXPECT_THAT(Texts(seen["episodes"]), ElementsAre("05:00:21 to 05:00:31"));
    EXPECT_EQ(seen["gaps"], json::array({99}));
}

TEST_F(Page, ADiffHasBothRunsAndHostileNamesStayText) {
    const std::string taint = "</script><!--<script><img src=x onerror=alert(1)>@DATA@\"'\\\n\xff";
    const auto server = [&](int nodes) {
        return [=](int) {
            Snapshot snapshot = snapshot_of({nodes, true, true, taint});
            snapshot.machine.host_name = taint;
            return snapshot;
        };
    };
    record("<b>", 2, server(4));
    record("after", 1, server(1));
    const std::string page = numatop("diff '<b>' after --format html");
    const json seen = read(page, R"js(
        seen.all = look();
        seen.hosts = texts("h1");
        seen.changes = rows("changes");
        seen.diagram = texts(".diagram text");
        seen.markup = all("img, script, link, iframe, [href]:not([href^='#']), [src]").length;)js");
    EXPECT_EQ(seen["markup"], 3);  // the data, the page's script and the test's
    const std::string name = printable(taint);
    EXPECT_THAT(Texts(seen["hosts"]), ElementsAre(name + "db1", name + "db1"));
    EXPECT_THAT(Texts(seen["all"]["scope"]), ElementsAre(HasSubstr("Before"), HasSubstr("After")));
    EXPECT_THAT(Texts(seen["all"]["frames"]), Contains(name + "postgres").Times(2));
    for (const char* part : {"processes", "objects", "lines"})
        EXPECT_THAT(Texts(seen["all"][part]), Contains(HasSubstr(name))) << part;
    EXPECT_THAT(Texts(seen["changes"]), Contains(HasSubstr(name + "postgres")));
    EXPECT_THAT(Texts(seen["diagram"]), Contains(HasSubstr("gpu2")).Times(2));
}

// 1,600 samples with as many chains, through 20,000 long names, from 200 processes on 16 nodes.
Snapshot scattered_second(int second) {
    std::mt19937 random(second);
    SnapshotBuilder builder(16);
    for (int pid = 1; pid <= 200; ++pid) {
        builder.process(pid, fmt::format("service{}", pid % 100));
        for (int area = 0; area < 8; ++area) {
            builder.region(fmt::format("area{}", area));
            const auto name = [&](unsigned most) {
                return fmt::format("f<{:060}>", random() % most);
            };
            builder.access({1,
                            static_cast<int>(random() % 16),
                            static_cast<int>(random() % 16),
                            {name(20'000), name(30), "main"}});
        }
    }
    return builder.build();
}

TEST_F(Page, AMillionScatteredSamplesAreAllCountedInUnder5Megabytes) {
    std::vector<Snapshot> seconds(25);
    std::ranges::generate(seconds, [seed = 0]() mutable { return scattered_second(seed++); });
    record("run", 625, [&](int second) { return seconds[second % seconds.size()]; });
    const std::string page = numatop("report -i run --format html");
    fmt::print("{} bytes\n", page.size());
    EXPECT_LT(page.size(), 5'000'000U);
    const json seen = read(page, R"js(
        seen.tiles = texts(".tile");
        seen.root = texts("#flame p.hint");
        seen.elements = all("*").length;)js");
    EXPECT_THAT(Texts(seen["tiles"]), Contains(HasSubstr("Samples1,000,000")));
    EXPECT_THAT(Texts(seen["root"]), ElementsAre(HasSubstr("1,000,000 samples")));
    EXPECT_LT(seen["elements"], 10'000);
}

}  // namespace
}  // namespace numatop::test
