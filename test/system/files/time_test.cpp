// Episodes, ranges and the flight recorder, through the built program.
#include <gmock/gmock.h>

#include <csignal>

#include "common/base/files.h"
#include "profile/recording/recording.h"
#include "test/support/troubled_run.h"
#include "test/system/files/json_of.h"
#include "test/system/monitor/tmux.h"

namespace numatop::test {
namespace {

using testing::HasSubstr;

class OverTime : public testing::Test {
protected:
    OverTime() {
        ::setenv("TZ", "UTC", 1);
        auto writer = RecordingWriter::start(OutputFile::create(file).value()).value();
        for (int second = 0; second < 120; ++second)
            EXPECT_TRUE(writer.write(second_of_troubled_run(second)));
    }
    ~OverTime() override { ::unsetenv("TZ"); }

    nlohmann::json report(const std::string& options) const {
        return json_of("report -i " + file + " " + options);
    }

    Scratch scratch;
    std::string file = scratch / "run";
};

TEST_F(OverTime, TenRemoteSecondsOfTwoMinutesAreRaisedAndDated) {
    EXPECT_THAT(run_numatop("report -i " + file).out,
                HasSubstr("When: 2027-01-02 03:00:00 to 03:00:10 (10s; not on average)"));
    const nlohmann::json episode = report("")["findings"].at(0)["episodes"].at(0);
    EXPECT_EQ(episode["start"], 1'798'858'800);
    EXPECT_EQ(episode["end"], 1'798'858'810);
}

TEST_F(OverTime, EveryWayToNameARangeNarrowsToIt) {
    for (const char* range :
         {"--from 03:00 --to 03:00:10", "--from +1m -t 10", "--from -60s --to -50s",
          "--from 2027-01-02T04:00+01:00 --to @1798858810"}) {
        const nlohmann::json narrowed = report(range);
        EXPECT_EQ(narrowed["seconds"], 10) << range;
        EXPECT_EQ(narrowed["processes"][0]["remote_share"], 1) << range;
        EXPECT_NE(narrowed["findings"].at(0)["command"], "") << range;
    }
    EXPECT_EQ(report("-t 1m")["seconds"], 60);
    EXPECT_EQ(report("--from -5m")["seconds"], 120);
}

TEST_F(OverTime, ProcessesAreChosenByIdCgroupOrNameAndGroupedByProgram) {
    const std::pair<const char*, int> cases[] = {{"-p 100,201", 2},
                                                 {"--comm worker", 2},
                                                 {"--comm worker -p 201", 1},
                                                 {"--cgroup /data", 1},
                                                 {"--cgroup /sys/fs/cgroup/web.service/", 2},
                                                 {"--cgroup db.service", 1},
                                                 {"--cgroup /", 3},
                                                 {"--group-by program", 2}};
    for (const auto& [choice, count] : cases)
        EXPECT_EQ(report(choice)["processes"].size(), count) << choice;
    EXPECT_EQ(report("--comm worker --group-by program")["processes"][0]["process_count"], 2);

    // A narrowed copy says nothing of the others.
    ASSERT_EQ(
        run_numatop(fmt::format("record -i {0} --comm worker --from -3s -o {0}.part", file)).status,
        0);
    const auto part = RecordingReader::open(open_for_reading(file + ".part").value(), {}, "part");
    ASSERT_EQ(part->size(), 3U);
    EXPECT_EQ(part->read(0)->code.functions.size(), 1U);
    EXPECT_EQ(part->read(0)->cgroups.size(), 1U);
}

TEST_F(OverTime, PerfDataIsNarrowedAsItsRecordingIs) {
    const std::string data = scratch / "perf.data";
    run(fmt::format("{} 0.01 >{}; {} record --force -i {} -o {}", workload_path("churn_stream"),
                    data, numatop_path(), data, file));
    for (const std::string choice :
         {"--from +10s --to +20s", "--from -3s", "-t 5", "--comm job2"}) {
        const nlohmann::json direct = json_of(fmt::format("report -i {} {}", data, choice));
        EXPECT_LT(direct["samples"], 400) << choice;
        EXPECT_EQ(direct["processes"], report(choice)["processes"]) << choice;
    }
    EXPECT_EQ(report("--from +10s --to +20s")["samples"], 200);
}

TEST_F(OverTime, DiffComparesTwoRangesOfOneFile) {
    const nlohmann::json diff =
        json_of("diff " + file + " --comm db --from +0 --to 03:00 --from 03:00 --to 03:00:10");
    ASSERT_EQ(diff["processes"].size(), 1U);
    EXPECT_EQ(diff["processes"][0]["remote_share"]["change"], 1);
}

TEST_F(OverTime, NoOptionIsIgnoredAndAnEmptyChoiceIsAnError) {
    const std::pair<std::string, std::string> cases[] = {
        {"report -i FILE --from 05:00", "it covers 2027-01-02 02:59:00 to 03:01:00"},
        {"report -i FILE --from +20s --to +10s", "is not later than"},
        {"report -i FILE --from 03:00:10 --to 03:00", "is not later than"},
        {"report -i FILE --to +20s -t 5", "--to or -t"},
        {"report -i FILE --from soon", "is not a time"},
        {"report -i FILE --comm nobody", "no such process"},
        {"report -i FILE --cgroup /dat", "no such process"},
        {"report -i FILE --interval 5", "--interval does not apply"},
        {"report -i FILE --no-chains", "--no-chains does not apply"},
        {"report -i FILE --symfs /", "--symfs does not apply"},
        {"report -i FILE --as-root", "is for -- COMMAND"},
        {"report -i FILE --format folded --top 3", "--top does not apply"},
        {"report --from -5m", "are for a file"},
        {"report --comm db", "pgrep"},
        {"record -i FILE --keep 1h -o /dev/null", "is for live input"},
        {"record --keep 1h -o -", "needs a file"},
        {"record --keep 1h -o FILE", "was not made with --keep"},
        {"record --max-size 1G -o /dev/null", "is for --keep"},
    };
    for (auto [arguments, cause] : cases) {
        if (const size_t at = arguments.find("FILE"); at != std::string::npos)
            arguments.replace(at, 4, file);
        const Ran ran = run_numatop(arguments);
        EXPECT_NE(ran.status, 0) << arguments;
        EXPECT_THAT(ran.err, HasSubstr(cause)) << arguments;
    }
}

TEST_F(OverTime, AFlightRecorderIsReadWhileItRunsAndGoesOnAfterKill) {
    const std::string flight = scratch / "flight";
    const auto times = [&] {
        const Ran ran = run_numatop("report --format json -i " + flight);
        if (ran.status != 0) return std::pair(0.0, 0.0);
        const auto whole = nlohmann::json::parse(ran.out);
        return std::pair(whole["unix_start"].get<double>(), whole["seconds"].get<double>());
    };
    const auto recorder = [&](const char* keep) {
        return fmt::format("{} record -p {} --interval 50ms --keep {} -o {}", numatop_path(),
                           ::getpid(), keep, flight);
    };
    Background first(recorder("1s"));
    ASSERT_TRUE(eventually([&] { return times().second > 0; }));
    const double began = times().first;
    ASSERT_TRUE(eventually([&] { return times().first > began + 1; }));
    ::kill(first.pid(), SIGKILL);
    first.wait();
    const auto [start, length] = times();
    EXPECT_LT(length, 2);
    ASSERT_EQ(run(recorder("1h") + " -t 200ms").status, 0);
    EXPECT_EQ(times().first, start);
    EXPECT_GT(times().second, length);
}

TEST_F(OverTime, TheScreenOpensOnTheSumAndGoesToFindingsTimesAndRanges) {
    SKIP_WITHOUT_PROGRAM("tmux");
    const Tmux terminal;
    terminal.start(fmt::format("env TZ=UTC {} -i {}", numatop_path(), file));
    ASSERT_TRUE(terminal.shows("sum of the run"));
    // 44 columns stand for 120 s.
    const std::string strip = "▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁████▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁";
    EXPECT_TRUE(terminal.shows("db (100)              " + strip));
    EXPECT_TRUE(terminal.shows(std::string(22, '=') + "!!!!" + std::string(18, '=')));
    terminal.press("'!'");
    EXPECT_TRUE(terminal.shows("2027-01-02 03:00:00 to 03:00:10"));
    EXPECT_TRUE(terminal.shows("sum of 10 intervals"));
    EXPECT_TRUE(terminal.shows(std::string(22, '-') + "====" + std::string(18, '-')));
    terminal.type_line("h@02:59:30");
    ASSERT_TRUE(terminal.shows("interval 31 of 120"));
    terminal.press("'*' '}'");
    ASSERT_TRUE(terminal.shows("interval 41 of 120"));
    terminal.press("=");
    EXPECT_TRUE(terminal.shows("02:59:30 to 02:59:41"));
    terminal.press("= +");
    EXPECT_TRUE(terminal.shows("sum of the run"));
    EXPECT_TRUE(terminal.shows(" 2x worker"));
}

TEST_F(OverTime, AFindingThatAlwaysHoldsDoesNotHideAnEpisodeOnTheAxis) {
    SKIP_WITHOUT_PROGRAM("tmux");
    auto writer = RecordingWriter::start(OutputFile::create(file).value()).value();
    for (int second = 0; second < 120; ++second) {
        Snapshot interval = second_of_troubled_run(second);
        interval.processes.push_back(second_of_run(second, 200).processes[0]);
        interval.processes.back().key.pid = ProcessId{101};
        interval.processes.back().cgroup.reset();
        ASSERT_TRUE(writer.write(interval));
    }
    const Tmux terminal;
    terminal.start(fmt::format("{} -i {}", numatop_path(), file));
    EXPECT_TRUE(terminal.shows(std::string(22, '=') + "!!!!" + std::string(18, '=')));
}

TEST_F(OverTime, DiffSaysOnceWhatIsTrueOfBothSides) {
    Snapshot interval = second_of_run(0);
    interval.measurement.notices = {{NoticeKind::other, {"Take care."}}};
    ASSERT_TRUE(RecordingWriter::start(OutputFile::create(file).value())->write(interval));
    EXPECT_EQ(run_numatop(fmt::format("diff {0} {0}", file)).err,
              fmt::format("numatop: {}: Take care.\n", file));
}

TEST_F(OverTime, ALiveRunHasAPastAndACommandsProfileStays) {
    SKIP_WITHOUT_PROGRAM("tmux");
    SKIP_UNLESS_ROOT();
    const Tmux terminal;
    const std::string job =
        scratch.write("job", fmt::format("until [ -e {} ]; do :; done; exit 3", scratch / "end"));
    terminal.type_line(
        fmt::format("{} --interval 100ms -- sh {}; echo status $?.", numatop_path(), job));
    ASSERT_TRUE(terminal.shows("Time"));
    terminal.press("'{'");
    EXPECT_TRUE(terminal.shows("interval "));
    terminal.press("=");
    EXPECT_TRUE(terminal.shows("sum of "));
    scratch.write("end", "");
    EXPECT_TRUE(terminal.shows("EXITED"));
    EXPECT_TRUE(terminal.shows("sum of the run"));
    terminal.press("q");
    EXPECT_TRUE(terminal.shows("status 3."));
}

}  // namespace
}  // namespace numatop::test
