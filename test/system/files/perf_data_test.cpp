#include <gmock/gmock.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "test/support/scratch.h"
#include "test/system/files/json_of.h"

namespace numatop::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

TEST(PerfDataReport, EveryRealFileGivesTheCountsThatPerfGave) {
    SKIP_WITHOUT_DATA("perf/SOURCES.md");
    const std::string table = read_file(test_data("perf/SOURCES.md")).value();
    size_t files = 0;
    for (const std::string_view line : lines_of(table)) {
        const std::vector<std::string_view> cells = split(line, "|*");
        if (cells.size() < 7 || !trimmed(cells[0]).ends_with(".data")) continue;
        SCOPED_TRACE(cells[0]);
        const json report = json_of("report -i " + test_data("perf/").append(trimmed(cells[0])));
        EXPECT_EQ(report["nodes"].size(), parse_integer(cells[4]));
        EXPECT_EQ(report["samples"], parse_integer(cells[6]).value());
        EXPECT_THAT(report["notices"].dump(),
                    Not(testing::ContainsRegex("truncated|damaged|records that could not")));
        ++files;
    }
    EXPECT_GE(files, 24U);
}

TEST(PerfDataReport, TheGuestFileGivesItsNodeMatrix) {
    SKIP_WITHOUT_DATA("perf");
    const json report = json_of("report -i " + test_data("perf/guest-2node-faults-physaddr.data"));
    std::map<std::pair<int, int>, int> matrix;
    for (const json& process : report["processes"]) {
        for (const json& cell : process["matrix"]) {
            matrix[{cell["cpu_node"].get<int>(), cell["memory_node"].get<int>()}] +=
                cell["samples"].get<int>();
        }
    }
    EXPECT_EQ(report["samples"], 1125);
    EXPECT_THAT(matrix,
                ElementsAre(Pair(Pair(0, 0), 354), Pair(Pair(0, 1), 765), Pair(Pair(1, 1), 3)));
}

TEST(PerfDataReport, TheSkylakeFileGivesItsLevelsAndLatency) {
    SKIP_WITHOUT_DATA("perf");
    const json report =
        json_of("report -i " + test_data("perf/skylake-2node-loadlat-weightstruct.data"));
    std::map<std::string, int> levels;
    int cycles = 0;
    for (const json& process : report["processes"]) {
        cycles += process["latency_cycles"].get<int>();
        for (const json& row : process["levels"]) levels[row["level"]] += row["samples"].get<int>();
    }
    EXPECT_EQ(cycles, 1725);
    EXPECT_THAT(levels,
                ElementsAre(Pair("fill-buffer", 5), Pair("l1", 4), Pair("l2", 1), Pair("l3", 4)));
}

// A copy of a workload, recorded by this machine's perf with copied stacks.
class RecordedByPerf : public testing::Test {
protected:
    void SetUp() override {
        SKIP_WITHOUT_PROGRAM("perf");
        std::filesystem::copy(workload_path("split"), program_);
        if (const Ran ran = run(record_command("-o " + data_)); ran.status != 0) {
            GTEST_SKIP() << "perf cannot record here: " << ran.err;
        }
    }

    std::string record_command(const std::string& options) const {
        return fmt::format(
            "perf record -q -N --no-bpf-event -e cpu-clock:u -F 500 --call-graph dwarf {} -- "
            "sh -c 'exec {} stream seconds=0.3 mib=8 >/dev/null'",
            options, program_);
    }

    std::string folded(const std::string& options = "") const {
        return run_numatop(fmt::format("report -i {} --format folded {}", data_, options)).out;
    }

    Scratch scratch_;
    std::string program_ = scratch_ / "app", data_ = scratch_ / "perf.data";
};

TEST_F(RecordedByPerf, TheHottestFunctionHasPerfsCountAndAWholeChain) {
    const std::string by_perf =
        run("perf report -q -n --stdio --no-children -g none -F sample,sym -i " + data_).out;
    const std::vector<std::string_view> top = words_of(by_perf);  // 140 [.] name
    ASSERT_GE(top.size(), 3U);
    const json hottest = json_of("report -i " + data_)["processes"][0]["functions"][0];
    EXPECT_THAT(hottest["name"].get<std::string>(), HasSubstr(std::string(top[2])));
    EXPECT_EQ(hottest["samples"], parse_integer(top[0]).value());
    EXPECT_THAT(folded(), testing::StartsWith("app;_start;"));
}

TEST_F(RecordedByPerf, ABinaryIsUsedOnlyIfItsBuildIdMatches) {
    const std::string symfs = scratch_ / "symfs";
    std::filesystem::create_directories(symfs + scratch_.path());
    std::filesystem::rename(program_, symfs + program_);
    std::filesystem::copy(workload_path("churn_stream"), program_);
    EXPECT_THAT(folded(), HasSubstr("app+0x"));
    EXPECT_THAT(folded(), Not(HasSubstr("churn_stream")));
    EXPECT_THAT(folded("--symfs " + symfs), HasSubstr("split_workload::"));
}

TEST_F(RecordedByPerf, APipeIsReadAsItComes) {
    const Ran piped = run(fmt::format("{} | {} report -i - --format folded",
                                      record_command("--buildid-mmap -o -"), numatop_path()));
    EXPECT_THAT(piped.out, HasSubstr("split_workload::")) << piped.err;
    const Ran refused = run(fmt::format("cat {} | {} report -i -", data_, numatop_path()));
    EXPECT_NE(refused.status, 0);
    EXPECT_THAT(refused.err, HasSubstr("name the file itself"));
}

}  // namespace
}  // namespace numatop::test
