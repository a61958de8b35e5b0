// On real cores, is waiting told from computing? The workload times its own truth.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "common/base/safe_text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

#ifdef __x86_64__

namespace numatop::test {
namespace {

using nlohmann::json;

const json& row_with(const json& rows, const char* field, const json& value) {
    const auto it = std::find_if(rows.begin(), rows.end(),
                                 [&](const json& row) { return row.at(field) == value; });
    if (it == rows.end())
        throw std::runtime_error(
            fmt::format("no {} is {} in {}", field, value.dump(), rows.dump()));
    return *it;
}

class TimerWait : public ::testing::Test {
protected:
    void SetUp() override { SKIP_UNLESS_ROOT(); }

    // Yields the command's output.
    std::string record(const std::string& command) const {
        const Ran ran = run(fmt::format("{} record --source timer --no-chains -F 4000 -o {} -- {}",
                                        shell_word(numatop_path()), recording, command));
        if (ran.status != 0) throw std::runtime_error(ran.err);
        return ran.out;
    }

    std::string report(const std::string& options) const {
        return run(fmt::format("{} report -i {} {}", shell_word(numatop_path()), recording,
                               options))
            .out;
    }

    Scratch scratch;
    std::string recording = scratch / "run.numatop";
};

class EachLoop : public TimerWait, public ::testing::WithParamInterface<const char*> {};

TEST_P(EachLoop, WaitsAsLongAsItsTwoFootprintsShow) {
    const json truth = json::parse(
        record(fmt::format("{} {} 0.3 16 262144h", workload_path("loops"), GetParam())));
    const json &small = truth.at("threads").at(0), &large = truth.at("threads").at(1);
    const double true_wait =
        std::max(1 - small.at("round_ns").get<double>() / large.at("round_ns").get<double>(), 0.0);

    const json threads = json::parse(report("--format json")).at("processes").at(0).at("threads");
    EXPECT_LT(row_with(threads, "tid", small.at("tid")).at("wait_share").get<double>(), 0.07);
    EXPECT_NEAR(row_with(threads, "tid", large.at("tid")).at("wait_share").get<double>(), true_wait,
                0.15);
}

INSTANTIATE_TEST_SUITE_P(Loops, EachLoop,
                         ::testing::Values("chase", "miss-then-hash", "rare-miss", "gather",
                                           "scatter", "overlapped-store", "lines", "checksum",
                                           "table", "copy", "hash-table", "tree"));

TEST_F(TimerWait, RanksByWaitAndNotByCpuTime) {
    const std::string loops = workload_path("loops");
    record(fmt::format("sh -c '{0} roots 0.6 16; {0} chase 0.3 131072h'", loops));
    const json first = json::parse(report("--format json")).at("processes").at(0);
    EXPECT_THAT(first.at("functions").at(0).at("name").get<std::string>(),
                ::testing::HasSubstr("chase"));
    EXPECT_THAT(report("--format csv --top 1"), ::testing::ContainsRegex("WAIT%,W.ERR.*\n.*chase"));
    EXPECT_THAT(report("--view functions"), ::testing::StartsWith("Functions, by wait"));
    const std::string folded = report("--format folded --by wait");
    EXPECT_THAT(folded.substr(0, folded.find('\n')), ::testing::HasSubstr("chase"));
}

TEST_F(TimerWait, PlacesWhatTheKernelReadsInItsFileAndKeepsItsAddressesOut) {
    const std::string file = scratch.write("data", std::string(256 << 20, 'x'));
    record(fmt::format(
        R"(perl -e 'open my $in, "<", shift; until ((times)[1] > 1) {{ sysread $in, my $data, 65536 or sysseek $in, 0, 0 }}' {})",
        file));
    const json process = json::parse(report("--format json")).at("processes").at(0);
    const json& region = row_with(process.at("regions"), "name", file);
    EXPECT_EQ(region.at("kind"), "page-cache");
    EXPECT_EQ(region.at("start"), "0x0");
    EXPECT_GT(region.at("wait_seconds").get<double>(),
              0.5 * process.at("wait_seconds").get<double>());
    EXPECT_GT(process.at("wait_share").get<double>(), 0.25);
}

}  // namespace
}  // namespace numatop::test

#else

TEST(Wait, HoldsOnThisArchitecture) {
    GTEST_SKIP() << "the tests of the wait need x86-64";
}

#endif
