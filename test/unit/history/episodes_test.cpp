#include <gmock/gmock.h>

#include <random>

#include "profile/findings/findings.h"
#include "profile/history/history.h"
#include "profile/history/programs.h"
#include "profile/history/run_sum.h"
#include "profile/snapshot/query.h"
#include "test/support/troubled_run.h"

namespace numatop {
namespace {

using test::second_of_run;
using test::seconds_of_run;
using testing::ElementsAre;

Snapshot sum_of(int count, const std::function<Snapshot(int)>& make) {
    RunSum run;
    for (int second = 0; second < count; ++second) {
        Snapshot interval = make(second);
        interval.findings = find_problems(interval);
        run.add(std::move(interval));
    }
    return run.take();
}

Snapshot sum_with_remote(int count, const std::function<bool(int)>& is_remote) {
    return sum_of(count,
                  [&](int second) { return second_of_run(second, is_remote(second) ? 200 : 0); });
}

TEST(Episodes, WhatHeldForAWhileIsRaisedAndDatedButOffersNoStaleCommand) {
    const Snapshot sum = sum_of(120, test::second_of_troubled_run);
    EXPECT_THAT(find_problems(sum), testing::IsEmpty());
    ASSERT_EQ(sum.findings.size(), 1U);
    const Finding& finding = sum.findings[0];
    EXPECT_EQ(finding.process, ProcessKey{ProcessId{100}});
    EXPECT_THAT(finding.episodes, ElementsAre(seconds_of_run(60, 70)));
    EXPECT_FALSE(finding.holds_on_average);
    EXPECT_NEAR(finding.cost, 10 * find_problems(second_of_run(0, 200)).at(0).cost, 1e-9);
    EXPECT_EQ(finding.command, "");
}

TEST(Episodes, WhatHasBegunAndGoesOnKeepsItsCommand) {
    const Snapshot sum = sum_with_remote(120, [](int second) { return second >= 115; });
    EXPECT_THAT(sum.findings.at(0).episodes, ElementsAre(seconds_of_run(115, 120)));
    EXPECT_THAT(sum.findings.at(0).command, testing::HasSubstr(" 100"));
}

TEST(Episodes, ALastIntervalTooShortForAFindingDoesNotEndOne) {
    const Snapshot sum = sum_of(121, [](int second) {
        Snapshot interval = second_of_run(second, second >= 115 ? 200 : 0);
        if (second < 120) return interval;
        interval.duration = std::chrono::milliseconds(10);
        interval.processes.clear();
        return interval;
    });
    EXPECT_THAT(sum.findings.at(0).command, testing::HasSubstr(" 100"));
}

TEST(Episodes, WhatIsTrueOnAverageLosesItsCommandOnlyOnceItIsSeenToBeOver) {
    const Finding over = sum_with_remote(60, [](int second) { return second < 48; }).findings.at(0);
    EXPECT_TRUE(over.holds_on_average);
    EXPECT_EQ(over.command, "");
    EXPECT_THAT(over.advice, testing::HasSubstr("It was over by the end of the run"));

    const Snapshot recurring = sum_with_remote(60, [](int second) { return second % 20 < 16; });
    EXPECT_NE(recurring.findings.at(0).command, "");
    const Snapshot idle = sum_of(60, [](int second) {
        Snapshot interval = second_of_run(second, 200);
        if (second >= 30) interval.processes.erase(interval.processes.begin());
        return interval;
    });
    EXPECT_NE(idle.findings.at(0).command, "");
}

TEST(Episodes, AFindingOfTheSumHasEachOfItsEpisodesAndOneQuietIntervalEndsNone) {
    const Snapshot sum =
        sum_with_remote(60, [](int second) { return second % 30 < 25 && second != 7; });
    ASSERT_EQ(sum.findings.size(), 1U);
    EXPECT_TRUE(sum.findings[0].holds_on_average);
    EXPECT_THAT(sum.findings[0].episodes,
                ElementsAre(seconds_of_run(0, 25), seconds_of_run(30, 55)));
}

TEST(Episodes, NeitherAMomentNorChanceIsRaised) {
    EXPECT_THAT(sum_with_remote(120, [](int second) { return second < 2; }).findings,
                testing::IsEmpty());
    std::mt19937 random(1);
    std::binomial_distribution<uint64_t> remote(200, 0.12);  // a finding takes 15%
    EXPECT_THAT(
        sum_of(1000, [&](int second) { return second_of_run(second, remote(random)); }).findings,
        testing::IsEmpty());
}

TEST(Episodes, WhatHasTooFewSamplesForOneIntervalShowsInTen) {
    const Snapshot sum = sum_of(600, [](int second) {
        Snapshot interval = second_of_run(second, second >= 100 && second < 130 ? 200 : 0);
        Process& quiet = interval.processes[0];
        quiet.tallies[0].sums = {10, 0.2, 0.004};
        quiet.counts = sum_tallies(quiet);
        return interval;
    });
    EXPECT_THAT(sum.findings.at(0).episodes, ElementsAre(seconds_of_run(100, 130)));
}

TEST(Episodes, TheirNumberIsBounded) {
    const Snapshot sum = sum_with_remote(2000, [](int second) { return second % 10 == 0; });
    const std::vector<Period>& episodes = sum.findings.at(0).episodes;
    EXPECT_LE(episodes.size(), 100U);
    EXPECT_EQ((Period{episodes.front().start, episodes.back().end}), seconds_of_run(0, 1991));
}

TEST(History, TenSecondsOfALongRunStayInTheirPlaceAndRow) {
    History history;
    for (int second = 0; second < 5000; ++second)
        history.add(second_of_run(second, second / 10 == 250 ? 200 : 0));
    const Snapshot rows = second_of_run(0);
    const Process& db = rows.processes[0];
    for (const HistoryRow row :
         {HistoryRow::machine, history_row(db), history_row(db, db.regions[0]),
          history_row(db, db.threads[0]), history_row(NodeId{0}), history_row(rows.cgroups[0]),
          history_row_of_program("db")}) {
        const auto peaks = history.peaks(row, history.span(), 25);
        for (size_t part = 0; part < peaks.size(); ++part)
            EXPECT_EQ(peaks[part].value() > 0.1, part == 12) << part;
    }
    EXPECT_THAT(history.peaks(history_row(rows.processes[1]), history.span(), 25),
                testing::Each(0));
    EXPECT_EQ(history.peaks(HistoryRow::machine, seconds_of_run(0, 10'000), 4).back(),
              std::nullopt);
}

TEST(History, WhereWaitIsMeasuredOnlyRemoteWaitCounts) {
    History history;
    for (const Wait wait : {Wait::computing, Wait::waiting}) {
        Snapshot interval = second_of_run(wait == Wait::waiting ? 1 : 0, 200);
        interval.measurement.has_wait = true;
        Process& db = interval.processes[0];
        db.tallies[0].key.wait = wait;
        db.counts = sum_tallies(db);
        history.add(interval);
    }
    EXPECT_THAT(history.peaks(HistoryRow::machine, history.span(), 2), ElementsAre(0, 0.2));
}

TEST(Programs, ProcessesOfOneNameAreOneRowWithAllTheirSamples) {
    Snapshot snapshot = second_of_run(0, 200);
    snapshot.processes[1].residency = Residency{{{NodeId{1}, 4096}}};
    snapshot.findings = {{.process = snapshot.processes[2].key, .cgroup = 1}};
    const Snapshot grouped = grouped_by_program(snapshot);
    ASSERT_EQ(grouped.processes.size(), 2U);
    EXPECT_EQ(grouped.processes[0].key, snapshot.processes[0].key);
    const Process& workers = *grouped.find(grouped.findings.at(0).process.value());
    EXPECT_EQ(workers.grouped, 2U);
    EXPECT_EQ(workers.counts.samples, 200U);
    EXPECT_NEAR(workers.cpu.total(), 0.2, 1e-9);
    EXPECT_EQ(workers.threads.size(), 2U);
    EXPECT_EQ(workers.regions.size(), 1U);
    EXPECT_EQ(workers.residency, std::nullopt);
    EXPECT_EQ(grouped.cgroups[workers.cgroup.value()].name, "web.service");
}

}  // namespace
}  // namespace numatop
