#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/sample_server.h"
#include "test/support/snapshot_builder.h"
#include "test/unit/ui/outputs.h"
#include "ui/export/folded.h"
#include "ui/export/json_report.h"
#include "ui/export/pprof.h"

namespace numatop::ui {
namespace {

using nlohmann::json;
using test::snapshot_of;
using testing::HasSubstr;
using testing::Not;

std::string folded_of(const Snapshot& snapshot, Ranking samples) {
    return written_by([&](TextSink& out) { write_folded(out, snapshot, samples); });
}

std::string json_of(const Snapshot& snapshot) {
    return written_by([&](TextSink& out) { write_json_report(out, snapshot, 100); });
}

TEST(JsonReport, HasTheFixedNames) {
    const json report = json::parse(json_of(snapshot_of({.has_gpus = true})));
    EXPECT_EQ(report["version"], 1);
    EXPECT_EQ(report["source"], "timer");
    EXPECT_EQ(report["basis"], "cpu-time");
    EXPECT_EQ(report["samples"], 2500);
    EXPECT_EQ(report["lost"], 0);
    EXPECT_EQ(report["nodes"][1]["cpus"], json({2, 3}));
    EXPECT_EQ(report["nodes"][1]["distances"], json({21, 10}));
    EXPECT_EQ(report["gpus"][0]["numa_node"], 1);
    EXPECT_EQ(report["findings"][0]["pid"], 100);
    const json& process = report["processes"][0];
    for (const auto& [name, value] : {std::pair("pid", 100),
                                      {"samples", 1000},
                                      {"local", 200},
                                      {"remote", 600},
                                      {"cached", 150},
                                      {"kernel", 50},
                                      {"unknown", 0}}) {
        EXPECT_EQ(process[name], value) << name;
    }
    EXPECT_DOUBLE_EQ(process["remote_share"], 0.75);
    EXPECT_NEAR(process["remote_share_error"], 0.031, 0.001);
    EXPECT_EQ(process["functions"][0]["name"], "scan");
    EXPECT_EQ(process["matrix"][0]["memory_node"], 1);
    EXPECT_EQ(process["regions"][0]["start"], "0x7f0001000000");
    EXPECT_EQ(process["regions"][0]["first_touch"][0]["chain"], json({"init_buffers", "main"}));
    EXPECT_EQ(process["regions"][0]["first_touch"][0]["pages"], 256);
}

TEST(JsonReport, WhatWasNotMeasuredIsNull) {
    const json report = json::parse(json_of(snapshot_of({.nodes = 1})));
    for (const char* name : {"remote_share", "remote_share_error", "cycles", "residency"}) {
        EXPECT_TRUE(report["processes"][0].at(name).is_null()) << name;
    }
}

TEST(Folded, CountsRemoteLocalOrAllSamplesAndMergesEqualLines) {
    EXPECT_EQ(folded_of(snapshot_of({.has_pmu = true}), Ranking::remote),
              "postgres;main;backend;execute;scan;next_tuple "
              "500\npostgres;main;vacuum;scan;next_tuple 100\nredis;main;copy 100\n");
    EXPECT_EQ(folded_of(snapshot_of({}), Ranking::local),
              "redis;main;lookup 1400\npostgres;main;backend;parse 200\n");
    EXPECT_THAT(folded_of(snapshot_of({}), Ranking::all), HasSubstr("parse 350\n"));
    EXPECT_THAT(folded_of(snapshot_of({}), Ranking::all),
                HasSubstr("postgres;[cut];schedule 50\n"));
    test::SnapshotBuilder builder;
    for (const int pid : {1, 2}) {
        builder.process(pid, "twin");
        builder.access({.samples = 4});
    }
    EXPECT_EQ(folded_of(builder.build(), Ranking::all), "twin;main 8\n");
}

TEST(Folded, FlameGraphDrawsEverySample) {
    const std::string tool = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";
    if (!std::filesystem::exists(tool)) GTEST_SKIP() << "needs libdevel-nytprof-perl";
    const test::Scratch scratch;
    const std::string folded =
        scratch.write("folded", folded_of(snapshot_of({.taint = kTaint}), Ranking::remote));
    const test::Ran ran = test::run(fmt::format("perl {} {}", tool, shell_word(folded)));
    EXPECT_EQ(ran.err, "");
    EXPECT_THAT(ran.out, HasSubstr("all (700 samples, 100%)"));
    EXPECT_THAT(ran.out, HasSubstr("execute (500 samples, 71.43%)"));
}

TEST(HostileNames, AreEscapedInAPprofProfile) {
    const test::Scratch scratch;
    const std::string path = scratch.write("profile.gz", written_by([](TextSink& out) {
                                               write_pprof(out, snapshot_of({.taint = kTaint}));
                                           }));
    const std::string profile = test::run("zcat " + path).out;
    EXPECT_THAT(profile, HasSubstr(printable(kTaint)));
    EXPECT_THAT(profile, Not(HasSubstr("\x1b[2J")));
}

TEST(HostileNames, StayTextInEveryOutput) {
    const Snapshot tainted = snapshot_of({.has_pmu = true, .has_gpus = true, .taint = kTaint});
    const Snapshot clean = snapshot_of({.has_pmu = true, .has_gpus = true});
    const auto check = [&](const std::function<std::string(const Snapshot&)>& write) {
        const std::string text = write(tainted);
        EXPECT_EQ(std::ranges::count(text, '\n'), std::ranges::count(write(clean), '\n')) << text;
        for (const std::string_view line : split(text, "\n")) EXPECT_EQ(printable(line), line);
    };
    check([](const Snapshot& snapshot) {
        return report_of(snapshot, {.is_full = true, .width = 1000});
    });
    check(json_of);
    check([](const Snapshot& snapshot) { return folded_of(snapshot, Ranking::all); });
    for (const WindowKind& kind : window_kinds()) {
        SCOPED_TRACE(kind.name);
        check([&](const Snapshot& snapshot) { return view_text(snapshot, kind.window); });
        check([&](const Snapshot& snapshot) { return view_csv(snapshot, kind.window); });
        check([&](const Snapshot& snapshot) {
            return dump_of(snapshot,
                           {kind.window, scenes_of(snapshot, kind.window, {}).at(0).subject});
        });
    }
    EXPECT_EQ(json::parse(json_of(tainted))["processes"][0]["comm"],
              printable(kTaint + "postgres"));
    EXPECT_EQ(std::ranges::count(folded_of(tainted, Ranking::all), ';'),
              std::ranges::count(folded_of(clean, Ranking::all), ';'));
}

TEST(Csv, PythonReadsEveryViewAsARectangleWithoutFormulas) {
    SKIP_WITHOUT_PROGRAM("python3");
    const Snapshot snapshot = snapshot_of({.has_pmu = true, .has_gpus = true, .taint = kTaint});
    const test::Scratch scratch;
    for (const WindowKind& kind : window_kinds())
        scratch.write(fmt::format("{}.csv", kind.name), view_csv(snapshot, kind.window));
    scratch.write("check.py", R"(
import csv, sys
for path in sys.argv[1:]:
    head, *rows = csv.reader(open(path, encoding='utf-8', newline=''), strict=True)
    assert rows and all(len(row) == len(head) for row in rows), path
    assert len(set(head)) == len(head), (path, head)
    assert not any(field.startswith(tuple('=+-@')) for row in rows for field in row), path
print(len(sys.argv) - 1)
)");
    const test::Ran ran =
        test::run(fmt::format("cd {} && python3 check.py *.csv", shell_word(scratch.path())));
    EXPECT_EQ(ran.out, fmt::format("{}\n", window_kinds().size())) << ran.err;
}

}  // namespace
}  // namespace numatop::ui
