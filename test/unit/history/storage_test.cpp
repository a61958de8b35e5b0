#include <gmock/gmock.h>

#include "common/base/files.h"
#include "profile/findings/findings.h"
#include "profile/history/run_sum.h"
#include "profile/recording/flight_recorder.h"
#include "profile/recording/interval_log.h"
#include "profile/snapshot/periods.h"
#include "test/support/scratch.h"
#include "test/support/troubled_run.h"

namespace numatop {
namespace {

using namespace std::chrono_literals;

class Stored : public testing::Test {
protected:
    // When each interval starts, in seconds after `origin`. A damaged one is left out.
    std::vector<int> seconds_in(std::optional<Period> period = {},
                                Time origin = test::kRunStart) const {
        RecordingReader::ChoosePeriod choose;
        if (period) choose = [&](Period /*run*/) { return *period; };
        const auto reader = RecordingReader::open(open_for_reading(path).value(), {}, path, choose);
        std::vector<int> starts;
        for (size_t index = 0; reader && index < reader->size(); ++index) {
            if (const auto interval = reader->read(index))
                starts.push_back(static_cast<int>((period_of(*interval).start - origin) / 1s));
        }
        return starts;
    }

    // A flight recorder counts back from the present.
    Snapshot recent_second(int second) const {
        Snapshot interval = test::second_of_run(second);
        interval.unix_start = now + std::chrono::seconds(second);
        return interval;
    }

    Result<FlightRecorder> recorder(FlightRecorder::Limits limits) const {
        return FlightRecorder::open(path, limits, OutputFile::Existing::refuse);
    }

    test::Scratch scratch;
    std::string path = scratch / "run";
    Time now = std::chrono::system_clock::now().time_since_epoch();
};

TEST_F(Stored, BisectionFindsWhatAScanFindsDespiteGapsAndDamage) {
    auto writer = RecordingWriter::start(OutputFile::create(path).value()).value();
    for (int second = 0; second < 40; ++second) {
        if (second / 10 == 2) continue;
        ASSERT_TRUE(writer.write(test::second_of_run(second)));
    }
    std::string bytes = scratch.read("run");
    bytes.replace(bytes.size() / 2, 900, 900, 'x');
    scratch.write("run", bytes.substr(0, bytes.size() - 5));
    const std::vector<int> all = seconds_in();
    ASSERT_THAT(all.size(), testing::AllOf(testing::Gt(20U), testing::Lt(29U)));
    for (int from = -1; from < 42; ++from) {
        for (const int length : {1, 7, 50}) {
            std::vector<int> expected = all;
            std::erase_if(expected,
                          [&](int second) { return second < from || second >= from + length; });
            EXPECT_EQ(seconds_in(test::seconds_of_run(from, from + length)), expected)
                << from << "+" << length;
        }
    }
    EXPECT_THAT(seconds_in(Period{test::kRunStart + 3100ms, test::kRunStart + 3200ms}),
                testing::ElementsAre(3));
}

TEST_F(Stored, AFlightRecorderAlwaysHasItsTimeAndLittleMore) {
    FlightRecorder flight = recorder({16s, 1 << 30}).value();
    for (int second = 0; second < 60; ++second) {
        ASSERT_TRUE(flight.write(recent_second(second)));
        const std::vector<int> kept = seconds_in({}, now);
        EXPECT_EQ(kept.back(), second);
        EXPECT_EQ(std::ssize(kept), kept.back() - kept.front() + 1);
        EXPECT_THAT(std::ssize(kept),
                    testing::AllOf(testing::Ge(std::min(second + 1, 16)), testing::Le(18)));
    }
    EXPECT_FALSE(flight.budget().bytes_for_all_detail());
    EXPECT_THAT(list_directory(scratch.path()).value(), testing::ElementsAre("run"));
}

TEST_F(Stored, AFlightRecorderStaysWithinItsSize) {
    constexpr size_t kMostBytes = 8000;
    FlightRecorder flight = recorder({24h, kMostBytes}).value();
    for (int second = 0; second < 60; ++second) {
        ASSERT_TRUE(flight.write(recent_second(second)));
        EXPECT_LE(scratch.read("run").size(), kMostBytes);
    }
    EXPECT_GT(scratch.read("run").size(), kMostBytes / 2);
    EXPECT_EQ(seconds_in({}, now).back(), 59);
    const Time kept = std::chrono::seconds(seconds_in({}, now).size());
    EXPECT_THAT(flight.budget().time_that_fits().value(),
                testing::AllOf(testing::Gt(kept / 2), testing::Lt(kept * 2)));
}

TEST_F(Stored, ARestartWithLessRoomSaysHowMuchTimeIsLeft) {
    now -= 40s;
    uint64_t bytes = 0;
    {
        FlightRecorder first = recorder({1h, 1 << 30}).value();
        for (int second = 0; second < 40; ++second) ASSERT_TRUE(first.write(recent_second(second)));
        bytes = first.bytes();
    }
    EXPECT_FALSE(recorder({1h, 2 * bytes})->budget().time_that_fits());
    EXPECT_GT(recorder({1h, bytes / 2})->budget().time_that_fits(), 15s);
}

// A build of 300 short processes beside `db`, which is remote in seconds 40 to 44.
Snapshot second_of_a_build(int second) {
    test::SnapshotBuilder builder;
    builder.process(100, "db");
    builder.region("table");
    builder.access({200, 0, second / 5 == 8 ? 1 : 0, {"scan", "main"}});
    for (int job = 0; job < 300; ++job) {
        builder.process(1000 + 300 * second + job, "cc1plus");
        builder.region("[heap]");
        builder.access({1, 0, 0, {fmt::to_string(std::hash<double>()(second + job / 1e3))}});
    }
    builder.snapshot().start = std::chrono::seconds(second);
    return builder.build();
}

TEST_F(Stored, ABusyMachineKeepsAllOfItsTimeItsTotalsAndItsEpisodes) {
    const uint64_t whole = 50 * pack_interval(second_of_a_build(0)).value().size();
    FlightRecorder flight = recorder({50s, whole / 3}).value();
    for (int second = 0; second < 60; ++second) {
        Snapshot interval = second_of_a_build(second);
        interval.unix_start = now + interval.start;
        ASSERT_TRUE(flight.write(interval));
        EXPECT_LE(flight.bytes(), whole / 3);
    }
    EXPECT_NEAR(flight.budget().bytes_for_all_detail().value(), whole, 0.1 * whole);
    EXPECT_FALSE(flight.budget().time_that_fits());

    const auto reader = RecordingReader::open(open_for_reading(path).value(), {}, path).value();
    ASSERT_GE(reader.size(), 50U);
    RunSum run;
    for (size_t index = 0; index < reader.size(); ++index) {
        Snapshot interval = reader.read(index).value();
        interval.findings = find_problems(interval);
        run.add(std::move(interval));
    }
    const Snapshot sum = run.take();
    Counts total;
    for (const Process& process : sum.processes) total += process.counts;
    EXPECT_EQ(total.samples, 500 * reader.size());
    EXPECT_THAT(sum.measurement.notices, testing::Contains(Notice{NoticeKind::rows_folded}));
    EXPECT_THAT(sum.findings.at(0).episodes, testing::ElementsAre(Period{now + 40s, now + 45s}));
    EXPECT_THAT(sum.findings[0].evidence, testing::Contains(testing::HasSubstr("scan < main")));
}

TEST_F(Stored, AFlightRecorderGoesOnAfterACrashButNotBesideAnotherOrInAPlainRecording) {
    {
        FlightRecorder first = recorder({1h, 1 << 30}).value();
        for (const int second : {0, 1, 2}) ASSERT_TRUE(first.write(recent_second(second)));
        EXPECT_THAT(recorder({1h, 1 << 30}).error().message, testing::HasSubstr("another numatop"));
    }
    const std::string bytes = scratch.read("run");
    scratch.write("run", bytes.substr(0, bytes.size() - 20));
    ASSERT_TRUE(recorder({1h, 1 << 30})->write(recent_second(9)));
    EXPECT_THAT(seconds_in({}, now), testing::ElementsAre(0, 1, 9));

    ASSERT_TRUE(RecordingWriter::start(OutputFile::create(path).value())->write(recent_second(0)));
    EXPECT_EQ(recorder({1h, 1 << 30}).error().code, EEXIST);
}

TEST(IntervalLog, PastItsBudgetItLosesNoSampleAndKeepsThePresentFinest) {
    IntervalLog log(20'000);
    for (int second = 0; second < 300; ++second) ASSERT_TRUE(log.add(test::second_of_run(second)));
    EXPECT_LT(log.size(), 60U);
    uint64_t samples = 0;
    for (size_t index = 0; index < log.size(); ++index) samples += log.read(index)->quality.samples;
    EXPECT_EQ(samples, 300U * 400);
    EXPECT_EQ(log.periods().front().start, test::kRunStart);
    EXPECT_EQ(log.periods()[log.size() - 2], test::seconds_of_run(298, 299));
}

}  // namespace
}  // namespace numatop
