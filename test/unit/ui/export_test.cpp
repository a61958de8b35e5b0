#include <absl/strings/ascii.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/sample_server.h"
#include "test/support/snapshot_builder.h"
#include "test/unit/ui/outputs.h"
#include "ui/export/folded.h"
#include "ui/export/json_report.h"
#include "ui/export/pprof.h"
#include "ui/export/table_text.h"
#include "ui/export/text_report.h"
#include "ui/views/names.h"
#include "ui/views/windows.h"

namespace numatop::ui {
namespace {

using nlohmann::json;
using test::snapshot_of;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const Subject kPostgres{ProcessKey{ProcessId{100}}};
const Subject kWorker{kPostgres.process, ThreadId{101}};
const Subject kSegment{.process = kPostgres.process, .region = 2};

std::string dump_of(const Snapshot& snapshot, const Place& place) {
    const Table table = make_table(snapshot, place);
    std::vector<size_t> rows(table.row_count);
    std::iota(rows.begin(), rows.end(), 0);
    return written_by([&](TextSink& out) { write_dump(out, table, rows, table.ranked_by); });
}

// Each line of the dump must start as given; our own columns come after Intel's.
void expect_dump(const Snapshot& snapshot, const Place& place,
                 const std::vector<std::string>& starts) {
    const std::string dump = dump_of(snapshot, place);
    ASSERT_THAT(dump, StartsWith("\n*** "));
    const std::vector<std::string_view> lines = lines_of(dump);
    ASSERT_GE(lines.size(), starts.size()) << dump;
    for (size_t line = 0; line < starts.size(); ++line)
        EXPECT_THAT(std::string(lines[line]), StartsWith(starts[line]));
}

std::string view_text(const Snapshot& snapshot, Window window,
                      std::optional<Ranking> ranking = {}) {
    return written_by([&](TextSink& out) { write_view_text(out, snapshot, window, {ranking}); });
}

std::string view_csv(const Snapshot& snapshot, Window window) {
    return written_by([&](TextSink& out) { write_view_csv(out, snapshot, window, {}); });
}

TEST(Views, TheKernelAsAWholeIsTheTopFunctionOnlyWithHalfOfTheSamples) {
    test::SnapshotBuilder builder(1);
    builder.process(100, "app");
    for (const char* name : {"parse", "parse", "sort", "print"}) builder.access({10, 0, 0, {name}});
    builder.access({30, 0, -1, {"[kernel]"}, {}, 0, Mode::kernel});
    Code& code = builder.snapshot().code;
    code.functions[raw(builder.frame("[kernel]").function)].module = ModuleId(code.modules.size());
    code.modules.push_back({"[kernel]"});
    EXPECT_THAT(view_csv(builder.build(), Window::processes), testing::EndsWith(",parse\n"));
    builder.access({10, 0, -1, {"[kernel]"}, {}, 0, Mode::kernel});
    EXPECT_THAT(view_csv(builder.build(), Window::processes), testing::EndsWith(",[kernel]\n"));
}

TEST(Views, WithoutAnyAddressTheShareOfMemoryIsAbsent) {
    test::SnapshotBuilder builder(1);
    builder.process(100, "app");
    builder.access({100, 0, -1, {"main"}, Outcome::unknown});
    const Snapshot snapshot = builder.build();
    const Table table = make_table(snapshot, {Window::processes});
    for (const char* heading : {"MEMORY%", "CACHED%"}) {
        const auto column = std::ranges::find(table.columns, heading, &Column::heading);
        ASSERT_NE(column, table.columns.end());
        EXPECT_EQ(column->cell(0).number, std::nullopt);
    }
}

TEST(Views, ASharedFilesRowLeavesOutItsVariables) {
    test::SnapshotBuilder builder;
    builder.process(100, "app");
    builder.region("/usr/bin/app", 64 << 20, RegionKind::file).backing = Backing{1, 2};
    builder.access({100, 0, 0});
    const std::string without_variable = view_csv(builder.build(), Window::shared);
    EXPECT_THAT(without_variable, HasSubstr("/usr/bin/app"));
    builder.region("table", 4096, RegionKind::variable).backing = Backing{1, 2};
    builder.access({900, 1, 1});
    EXPECT_EQ(view_csv(builder.build(), Window::shared), without_variable);
}

std::string folded_of(const Snapshot& snapshot, Ranking samples) {
    return written_by([&](TextSink& out) { write_folded(out, snapshot, samples); });
}

std::string json_of(const Snapshot& snapshot) {
    return written_by([&](TextSink& out) { write_json_report(out, snapshot, 100); });
}

std::string report_of(const Snapshot& snapshot, const ReportStyle& style = {}) {
    return written_by([&](TextSink& out) { write_text_report(out, snapshot, style); });
}

// With runs of spaces as one.
std::string squeezed(std::string text) {
    const auto repeats = std::ranges::unique(
        text, [](char left, char right) { return left == ' ' && right == ' '; });
    text.erase(repeats.begin(), repeats.end());
    return text;
}

TEST(Dump, ProcessWindowsHaveIntelsLayout) {
    const Snapshot snapshot = snapshot_of({.has_pmu = true});
    expect_dump(snapshot, {Window::processes},
                {"*** Monitoring 3 processes and 4 threads (interval: 1.0s)",
                 "       PID           PROC     RMA(K)     LMA(K)    RMA/LMA        CPI      CPU%%",
                 "       100       postgres      380.0      190.0        2.0       0.50      25.0 ",
                 "       200          redis        0.0        0.0          -          -      37.5 ",
                 "       300        sleeper"});
    expect_dump(snapshot, {Window::per_instruction},
                {"*** Monitoring 3", "       PID           PROC     RPI(K)     LPI(K)    RMA/LMA",
                 "       100       postgres        0.1        0.0        2.0"});
    expect_dump(
        snapshot, {Window::process, kPostgres},
        {"*** Monitoring the process \"postgres\" (100) (interval: 1.0s)",
         " NODE    RPI(K)    LPI(K)     RMA(K)     LMA(K)   RMA/LMA       CPI     CPU%%",
         "    0       0.1       0.0      380.0      190.0       2.0      0.50     50.0 ", "    1"});
    expect_dump(
        snapshot, {Window::threads, kPostgres},
        {"*** Monitoring all threads in \"postgres\" (100) (interval: 1.0s)",
         "       LWP    RPI(K)",
         "       101       0.1       0.0      380.0      190.0       2.0      0.50     60.0 "});
    expect_dump(snapshot, {Window::process, kWorker},
                {"*** Monitoring the thread 101 in \"postgres\" (interval: 1.0s)"});
    expect_dump(snapshot, {Window::cache, kPostgres},
                {"*** Monitoring a process with LLC occupancy (interval: 1.0s)",
                 "       PID           PROC     RMA(K)     LMA(K)    LLC.OCCUPANCY(MB)      CPU%%",
                 "       100       postgres      380.0      190.0                 12.0      25.0"});
    expect_dump(
        snapshot, {Window::bandwidth, kPostgres},
        {"*** Monitoring a process with memory bandwidth (interval: 1.0s)",
         "       PID           PROC    RMA(K)    LMA(K)   MBAND.TOTAL   MBAND.LOCAL     CPU%%",
         "       100       postgres     380.0     190.0       700.0MB       200.0MB     25.0"});
    // resctrl was read for the process, so the thread has no figure.
    expect_dump(snapshot, {Window::cache, kWorker},
                {"*** Monitoring a thread with", "       LWP",
                 "       101       postgres      380.0      190.0                    -"});
}

TEST(Dump, MemoryAndNodeWindowsHaveIntelsLayout) {
    const Snapshot snapshot = snapshot_of({.has_pmu = true});
    // The segment has 500 loads of 400 cycles and 100 of 1000, at 2 GHz.
    expect_dump(snapshot, {Window::regions, kPostgres},
                {"*** Monitoring memory areas (pid: 100, AVG.LAT: 180ns, interval: 1.0s)",
                 "            ADDR    SIZE   ACCESS%%    LAT(ns)                              DESC "
                 "  P50(ns)   P90(ns)   P99(ns)",
                 "    7F0001000000      1G      63.2         250                     /SYSV0052e2c1 "
                 "      200       500       500"});
    expect_dump(snapshot, {Window::memory_nodes, kWorker},
                {"*** Memory access node distribution overview (lwpid: 101, interval: 1.0s)",
                 " NODE       ACCESS%%        LAT(ns)", "    0           0.0               -",
                 "    1         100.0             250"});
    expect_dump(snapshot, {Window::region, kSegment},
                {"*** Break down of memory area for physical memory on node (interval: 1.0s)",
                 "*** Memory area(7F0001000000, 1G), process(100)",
                 "               -      0B       0       0.0 ",
                 "    7F0001000000    512M       1     100.0         250"});
    expect_dump(snapshot, {Window::nodes},
                {"*** Node Overview (interval: 1.0s)",
                 " NODE     MEM.ALL    MEM.FREE     RMA(K)     LMA(K)    RMA/LMA       CPU%%",
                 "    0       16.0G        8.0G      380.0      190.0        2.0       55.0 "});
    expect_dump(
        snapshot, {Window::node, {.node = NodeId{0}}},
        {"*** Node0 information (interval: 1.0s)", "CPU:                                      0-1",
         "CPU%:                                   55.0%",
         "RMA:                                   380.0K",
         "LMA:", "MEM total:                              16.0G",
         "MEM free:", "MEM active:                                 -", "MEM inactive:", "Dirty:",
         "Writeback:", "Mapped:", "QPI/UPI 1 bandwidth:                  300.0MB",
         "Memory controller bandwidth:          900.0MB"});
}

TEST(Dump, ChainsHaveIntelsLayoutWithCountsModulesAndLines) {
    const Snapshot snapshot = snapshot_of({.has_pmu = true});
    expect_dump(snapshot, {Window::chains, kPostgres},
                {"*** Call-chain when process generates \"RMA\" (pid: 100, interval: 1.0s)",
                 "Call-chain list:", "<- call-chain 1: ->  SHARE% 83.3  REMOTE 500",
                 "next_tuple (inlined)  app  heap.h:12", "scan  app  src/scan.c:40", "execute  app",
                 "backend", "main", " ", "<- call-chain 2: ->  SHARE% 16.7"});
    expect_dump(snapshot, {Window::chains, kPostgres, Ranking::remote_dram},
                {"*** Call-chain when process generates \"RMA\"",
                 "Call-chain list:", "<- call-chain 1: ->  SHARE% 100.0  RMA(K) 380.0",
                 "next_tuple", "scan", "vacuum"});
    expect_dump(snapshot, {Window::chains, kSegment},
                {"*** Call-chain when process accesses the memory area (pid: 100) (interval: 1.0s)",
                 "            ADDR", "    7F0001000000      1G      63.2 ", "Call-chain list:"});
    EXPECT_THAT(dump_of(snapshot, {Window::chains, kPostgres}),
                HasSubstr("schedule  app\n[cut]\n"));
    EXPECT_THAT(dump_of(snapshot, {Window::chains, {ProcessKey{ProcessId{300}}}}),
                HasSubstr("<- Detecting call-chain ... -> \n"));
}

TEST(Dump, CounterColumnsAreDashesWithoutCounters) {
    expect_dump(snapshot_of({}), {Window::processes},
                {"***", "       PID           PROC     RMA(K)",
                 "       100       postgres          -          -          -          -      25.0  "
                 "        -"});
}

TEST(Views, SamplesThatCouldNotBeJudgedHaveNoRemoteCost) {
    test::SnapshotBuilder builder;
    builder.process(1, "app");
    builder.access({.samples = 40, .memory_node = -1});
    EXPECT_THAT(view_csv(builder.build(), Window::processes),
                HasSubstr("\n1,app,,,,,1,,,,,,,,,,0,40,"));
}

TEST(Views, RegionShowsItsStripAndWhoPlacedItBesideWhoPays) {
    const std::string text = view_text(snapshot_of({}), Window::region);
    EXPECT_THAT(text, HasSubstr("/SYSV0052e2c1  sysv-shm, 1G at 7F"));
    EXPECT_THAT(text, HasSubstr(", 2M pages, policy default\n"));
    EXPECT_THAT(text,
                HasSubstr("pages on   " + std::string(32, '1') + std::string(32, '.') + "\n"));
    EXPECT_THAT(text, HasSubstr("used from  " + std::string(8, '0') + std::string(56, '.') + "\n"));
    EXPECT_THAT(
        text,
        HasSubstr("placed by  ~512M on node 1 from node 1: init_buffers < main\n"
                  "paid by    500 remote of 500 samples: heap.h:12 next_tuple < scan < execute"));
}

TEST(Views, ARegionClaimsNothingThatWasNotMeasured) {
    test::SnapshotBuilder builder;
    builder.process(1, "app");
    Region& region = builder.region("[anon]");
    region.strip = {{.slice = 0, .node = NodeId{0}, .samples = 5}};
    region.page_bytes = 4096;
    region.predates_attach = true;
    region.first_touches = {{builder.stack({"late"}), ThreadId{1}, NodeId{0}, NodeId{0}, 1, 1}};
    builder.access({5});
    const std::string text = view_text(builder.build(), Window::region);
    EXPECT_THAT(text, HasSubstr("used from  0..."));
    EXPECT_THAT(text, HasSubstr("placed by  unknown: before numatop attached"));
    EXPECT_THAT(text, Not(testing::ContainsRegex("pages on|4K pages")));
}

TEST(Views, AProcessThatCouldNotBeSampledHasNoSampleCount) {
    test::SnapshotBuilder builder;
    builder.process(1, "foreign").cpu.add(NodeId{0}, 1);
    builder.process(2, "idle");
    const Snapshot snapshot = builder.build();
    EXPECT_THAT(view_csv(snapshot, Window::processes), HasSubstr("\n1,foreign,,,,,25,,,,,,"));
    EXPECT_THAT(view_csv(snapshot, Window::processes), HasSubstr("\n2,idle,,,,,0,,,,,,,,,,,0,"));
    EXPECT_THAT(view_text(snapshot, Window::process),
                HasSubstr("foreign (1): it ran, but was not sampled\n"));
}

TEST(Views, AmongWholeChainsALoneFunctionSaysThatItsCallersAreMissing) {
    test::SnapshotBuilder builder;
    builder.process(1, "app");
    builder.access({9, 0, 1, {"scan", "main"}});
    const StackId lone = builder.stack({"scan"}, StackEnd::leaf_only);
    builder.access({5, 0, 1}).key.stack = lone;
    Snapshot snapshot = builder.build();
    snapshot.quality.whole_stacks = 9;
    const std::string text = view_csv(snapshot, Window::chains);
    EXPECT_THAT(text, HasSubstr(",scan < main\n"));
    EXPECT_THAT(text, HasSubstr(",scan < [callers not collected]\n"));
}

TEST(Names, LoseTheirParameterListAndNothingElse) {
    for (const auto& [whole, brief] :
         {std::pair("Table::find(Key const&) const", "Table::find"),
          {"(anonymous namespace)::each(void (*)(int))", "(anonymous namespace)::each"},
          {"run(int)::{lambda()#1}::operator()() const &", "run(int)::{lambda()#1}::operator()"},
          {"scan(int) [clone .cold]", "scan"}}) {
        EXPECT_EQ(without_parameters(whole), brief);
    }
    for (const char* name :
         {"main", "operator()", "(anonymous namespace)::each", ")", "a)", "main.(*Table).Find",
          "leaf (app.js:1)", "app (deleted)+0x10", "call<void (Table::*)(int) const>"}) {
        EXPECT_EQ(without_parameters(name), name);
    }
}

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

TEST(Views, AFileThatIsOnlyReadHasNoSize) {
    test::SnapshotBuilder builder;
    builder.process(10, "dd");
    builder.region("/data/table", 0, RegionKind::cached_file).backing = Backing{1, 7};
    builder.access({100, 0, 1});
    EXPECT_THAT(view_csv(builder.build(), Window::shared), HasSubstr("\n1,,page-cache,"));
}

TEST(Views, SumsByCgroupSharedObjectAndNodePair) {
    const Snapshot snapshot = snapshot_of({});
    EXPECT_THAT(view_csv(snapshot, Window::cgroups),
                HasSubstr("\nuser.slice,2,37.5000,,,,,,,6.6667,"));
    EXPECT_THAT(squeezed(view_text(snapshot, Window::shared)),
                HasSubstr("\n 2 1G sysv-shm 1:100% 0:100% 100.0 0.5 0.70s 100 700 "));
    EXPECT_EQ(view_csv(snapshot, Window::matrix),
              "CPU.NODE,MEM0,MEM1\n0,8.6957,30.4348\n1,0,60.8696\n");
}

TEST(Views, ListingPutsSamplesOnTheLoad) {
    const std::string text = squeezed(view_text(snapshot_of({}), Window::listing));
    EXPECT_THAT(
        text,
        testing::ContainsRegex(
            "\n 100.0 600 0 600 [^\n]* scan.c:40 [^\n]*\n 401000 xor eax, eax\n 100.0 600 0 600 "));
    EXPECT_THAT(text, HasSubstr(" 401003 struct row.value add rax, [rdi+0x8]\n 401007 ret\n"));
}

TEST(Views, TreeCountsARecursiveFunctionOnce) {
    test::SnapshotBuilder builder;
    builder.process(1, "app");
    builder.access({30, 0, 1, {"leaf", "walk", "walk", "left", "main"}});
    builder.access({10, 0, 1, {"walk", "right", "main"}});
    builder.access({60, 0, 1, {"other", "main"}});
    const Snapshot snapshot = builder.build();
    const Table table = make_table(
        snapshot, {Window::tree,
                   {.process = ProcessKey{ProcessId{1}}, .function = {{"/usr/bin/app", "walk"}}}});
    std::vector<std::string> rows;
    rows.reserve(table.row_count);
    for (size_t row = 0; row < table.row_count; ++row) {
        rows.push_back(table.columns.front().shown(row).text() + " " +
                       table.columns.back().shown(row).text());
    }
    EXPECT_THAT(rows, testing::ElementsAre("40.0 callers of walk", "30.0 + < left", "30.0   < main",
                                           "10.0 + < right", "10.0   < main",
                                           "40.0 callees of walk", "30.0 > walk", "30.0 > leaf"));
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
