#include "profile/recording/recording.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "common/base/files.h"
#include "test/support/scratch.h"
#include "test/support/snapshot_builder.h"
#include "test/system/files/json_of.h"

namespace numatop::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

// 36 processes in as many seconds, each with 20 samples, of which 5 are remote.
std::string churn() {
    return workload_path("churn_stream") + " 0.01 | " + numatop_path();
}

size_t intervals_in(const std::string& path) {
    auto file = open_for_reading(path);
    if (!file) return 0;
    const auto reader = RecordingReader::open(*std::move(file), {}, path);
    return reader ? reader->size() : 0;
}

// One interval, in which `remote` of the 1000 samples of `scan` are remote.
std::string write_run(const Scratch& scratch, int pid, uint64_t remote) {
    SnapshotBuilder builder;
    builder.process(pid, "ser\x1b[2Jver");
    builder.region("[heap]");
    builder.access({.samples = remote, .memory_node = 1, .chain = {"scan", "main"}});
    builder.access({.samples = 1000 - remote, .chain = {"scan", "main"}});
    builder.access({.samples = 200, .cpu_node = 1, .memory_node = 1, .chain = {"parse", "main"}});
    builder.frame("scan").source = {{"load", "grid.h", 7}, {"scan", "scan.c", 42}};
    std::string path = scratch / std::to_string(pid);
    EXPECT_TRUE(RecordingWriter::start(OutputFile::create(path).value())->write(builder.build()));
    return path;
}

TEST(Record, TheReportOfARecordingIsThatOfItsInput) {
    const Scratch scratch;
    const std::string path = scratch / "run";
    ASSERT_EQ(run(churn() + " record -i - -o " + path).status, 0);
    EXPECT_EQ(intervals_in(path), 36U);
    EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms{0600});
    const json direct = json::parse(run(churn() + " report -i - --format json").out);
    const json piped = json::parse(
        run(fmt::format("cat {} | {} report -i - --format json", path, numatop_path())).out);
    EXPECT_EQ(piped["samples"], 720);
    EXPECT_EQ(piped["processes"][0]["remote_share"], 0.25);
    EXPECT_EQ(json::diff(piped["processes"], direct["processes"]), json::array());
}

TEST(Record, AnEarlierFileGoesOnlyByForceAndOnlyForANewOne) {
    const Scratch scratch;
    const std::string path = scratch.write("run", "earlier");
    EXPECT_THAT(run(churn() + " record -i - -o " + path).err, HasSubstr("--force"));
    EXPECT_NE(run_numatop("record --force -i " + scratch / "missing" + " -o " + path).status, 0);
    EXPECT_EQ(scratch.read("run"), "earlier");
    EXPECT_EQ(run(churn() + " record --force -i - -o " + path).status, 0);
    EXPECT_EQ(intervals_in(path), 36U);
}

TEST(Record, FinishedIntervalsSurviveAFileThatCannotGrow) {
    const Scratch scratch;
    const std::string path = scratch / "run";
    const Ran ran = run("trap '' XFSZ; ulimit -f 8; " + churn() + " record -i - -o " + path);
    const size_t kept = intervals_in(path);
    EXPECT_NE(ran.status, 0);
    EXPECT_THAT(ran.err, HasSubstr(fmt::format("the {} intervals before it are kept", kept)));
    EXPECT_EQ(json_of("report -i " + path)["samples"], 20 * kept);
}

TEST(Record, FinishedIntervalsSurviveKill) {
    const Scratch scratch;
    const std::string path = scratch / "run";
    Background recorder(
        fmt::format("{} record -p {} --interval 0.1 -o {}", numatop_path(), ::getpid(), path));
    ASSERT_TRUE(eventually([&] { return intervals_in(path) >= 2; }));
    ::kill(recorder.pid(), SIGKILL);
    EXPECT_EQ(recorder.wait(), 128 + SIGKILL);
    EXPECT_GE(intervals_in(path), 2U);
    EXPECT_GT(json_of("report -i " + path)["seconds"], 0);
}

TEST(Record, ADamagedIntervalIsLeftOutOfTheReport) {
    const Scratch scratch;
    ASSERT_EQ(run(churn() + " record -i - -o " + scratch / "run").status, 0);
    std::string bytes = scratch.read("run");
    bytes[bytes.size() - 10] ^= 1;
    const json report = json_of("report -i " + scratch.write("run", bytes));
    EXPECT_EQ(report["samples"], 700);
    EXPECT_THAT(report["notices"].dump(), HasSubstr("damaged"));
}

// Made by `churn_stream 0.0008 | numatop record -i -`. Never make it anew: it stands for the files
// that users keep.
TEST(Record, AFileOfVersion1StillOpens) {
    const json report = json_of("report -i test/system/files/version1.numatop");
    EXPECT_EQ(report["samples"], 60);
    EXPECT_EQ(report["basis"], "samples");
    EXPECT_EQ(report["nodes"][1]["cpus"], json::array({1}));
    const json& job = report["processes"][2];
    EXPECT_EQ(job["pid"], 1002);
    EXPECT_EQ(job["comm"], "job2");
    EXPECT_EQ(job["remote_share"], 0.25);
    EXPECT_EQ(job["matrix"][0]["memory_node"], 1);
    EXPECT_EQ(job["regions"][0]["start"], "0x10000000");
    EXPECT_EQ(job["chains"][0]["chain"], json::array({"job2+0x0", "job2+0xfff", "job2+0x1fff"}));
}

TEST(DiffCommand, SaysWhatFellAndWhatIsWithinTheError) {
    const Scratch scratch;
    const std::string runs = write_run(scratch, 10, 900) + " " + write_run(scratch, 20, 300);
    const std::string text = run_numatop("diff " + runs).out;
    EXPECT_THAT(text, HasSubstr("75.0% to 25.0%"));
    EXPECT_THAT(text, ContainsRegex("90.0 +30.0 +-60.0 +3.[0-9] +fell +1000 to 1000 +scan"));
    EXPECT_THAT(text, ContainsRegex("within error +200 to 200 +parse"));
    EXPECT_THAT(text, HasSubstr("ser\\x1b[2Jver"));
    const json heap = json_of("diff " + runs)["processes"][0]["regions"][0];
    EXPECT_EQ(heap["name"], "[heap]");
    EXPECT_NEAR(heap["remote_share"]["change"].get<double>(), -0.5, 1e-6);
    EXPECT_EQ(heap["remote_share"]["exceeds_error"], true);
}

TEST(Pprof, PprofReadsChainsLinesAndNodeLabels) {
    SKIP_WITHOUT_PROGRAM("go");
    const Scratch scratch;
    const std::string profile = scratch / "profile.pb.gz";
    run_numatop("report --format pprof -i " + write_run(scratch, 10, 900) + " -o " + profile);
    const auto pprof = [&](const std::string& options) {
        const Ran ran =
            run(fmt::format("HOME={} go tool pprof {} {}", scratch.path(), options, profile));
        EXPECT_EQ(ran.status, 0) << ran.err;
        return ran.out;
    };
    const std::string remote = pprof("-top -lines -sample_index=remote");
    EXPECT_THAT(remote, ContainsRegex("900 +100% +load grid.h:7 \\(inline\\)"));
    EXPECT_THAT(remote, ContainsRegex("900 +100% +scan scan.c:42"));
    EXPECT_THAT(pprof("-top -tagfocus=memory_node=^0$"), HasSubstr("accounting for 100, "));
    EXPECT_THAT(pprof("-top -tagfocus=cpu_node=^1$ -sample_index=cpu"),
                ContainsRegex("200ms[^\n]*parse"));
}

}  // namespace
}  // namespace numatop::test
