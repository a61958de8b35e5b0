#include <gmock/gmock.h>

#include "test/support/sample_server.h"
#include "test/support/snapshot_builder.h"
#include "test/unit/ui/outputs.h"
#include "ui/views/names.h"

namespace numatop::ui {
namespace {

using test::snapshot_of;
using testing::HasSubstr;
using testing::Not;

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

TEST(Views, CgroupsCountTheProcessesOfAProgram) {
    test::SnapshotBuilder builder;
    builder.process(1, "cc1plus").grouped = 16;
    builder.access({100, 0, 1});
    EXPECT_THAT(view_csv(builder.build(), Window::cgroups),
                HasSubstr("\n[several or unknown],16,"));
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

}  // namespace
}  // namespace numatop::ui
