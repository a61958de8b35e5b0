#include <gmock/gmock.h>

#include <map>

#include "profile/run/live_probe.h"
#include "profile/snapshot/merge.h"
#include "profile/snapshot/query.h"
#include "test/support/scratch.h"
#include "test/unit/engine/replay.h"

namespace numatop {
namespace {

using testing::ElementsAre;
using testing::Pair;

// Samples by "comm function".
std::map<std::string, uint64_t> leaves(const Snapshot& snapshot) {
    std::map<std::string, uint64_t> samples;
    for (const Process& process : snapshot.processes) {
        for (const auto& [function, counts] : by_function(snapshot.code, process)) {
            samples[process.comm + " " + snapshot.code[function].name] += counts.samples;
        }
    }
    return samples;
}

TEST(Lifecycle, ForkCopiesMappingsAndExecClearsThem) {
    test::Replay replay;
    replay.exec(10, "shell");
    replay.map(10, 0x1000, 0x2000, "/absent/shell");
    replay.fork(10, 11);
    replay.sample(11, 0x1010);
    replay.exec(11, "tool");
    replay.sample(11, 0x1020);
    replay.map(11, 0x1000, 0x2000, "/absent/tool");
    replay.sample(11, 0x1030);
    replay.sample(10, 0x1030);
    EXPECT_THAT(leaves(replay.close()),
                ElementsAre(Pair("shell shell+0x10", 1), Pair("shell shell+0x30", 1),
                            Pair("tool [unknown]+0x1020", 1), Pair("tool tool+0x30", 1)));
}

TEST(Lifecycle, AReusedPidKeepsNothingOfItsLastOwner) {
    test::Replay replay;
    replay.exec(10, "parent");
    replay.map(10, 0x1000, 0x2000, "/absent/parent");
    replay.exec(20, "first");
    replay.map(20, 0x1000, 0x2000, "/absent/first");
    replay.sample(20, 0x1010);
    replay.exit(20, 20);
    replay.fork(10, 20);
    replay.sample(20, 0x1010);
    const Snapshot snapshot = replay.close();
    EXPECT_THAT(leaves(snapshot),
                ElementsAre(Pair("first first+0x10", 1), Pair("parent parent+0x10", 1)));
    EXPECT_NE(snapshot.processes[0].key, snapshot.processes[1].key);
}

TEST(Lifecycle, ALibraryLoadedWhereAnotherWasTakesOverFromThen) {
    test::Replay replay;
    replay.exec(10, "app");
    replay.map(10, 0x1000, 0x2000, "/absent/a.so");
    replay.sample(10, 0x1010);
    replay.map(10, 0x1000, 0x2000, "/absent/b.so");
    replay.sample(10, 0x1010);
    EXPECT_THAT(leaves(replay.close()),
                ElementsAre(Pair("app a.so+0x10", 1), Pair("app b.so+0x10", 1)));
}

TEST(Lifecycle, AProcessOutlivesItsLeader) {
    test::Replay replay;
    replay.exec(10, "app");
    replay.spawn(10, 11);
    replay.exit(10, 10);
    replay.sample(10, 0x1010);
    EXPECT_FALSE(replay.close().processes.at(0).exited);
    replay.sample(10, 0x1010);
    replay.exit(10, 11);
    EXPECT_TRUE(replay.close().processes.at(0).exited);
}

TEST(Lifecycle, SamplesAfterTheExitRecordMakeNoSecondProcess) {
    test::Replay replay;
    SnapshotMerger merger;
    replay.exec(10, "app");
    replay.exit(10, 10);
    for (int sample = 0; sample < 9; ++sample) {
        replay.now += std::chrono::seconds(sample + 1);
        replay.engine.finish_batch(replay.now);
        replay.sample(10, 0x1010);
        if (sample % 3 == 2) merger.add(replay.close());
    }
    const Snapshot whole = merger.take();
    ASSERT_EQ(whole.processes.size(), 1);
    EXPECT_EQ(whole.processes[0].comm, "app");
    EXPECT_EQ(whole.processes[0].counts.samples, 9);
}

TEST(Lifecycle, OnlyTheChosenProcessesAndTheirChildrenCount) {
    test::Replay replay({.pids = {ProcessId{10}}});
    replay.fork(10, 11);
    replay.fork(11, 12);
    replay.exit(11, 11);
    replay.fork(99, 11);
    for (const int pid : {10, 11, 12, 99}) replay.sample(pid, 0x1010);
    const Snapshot snapshot = replay.close();
    std::vector<int> pids;
    for (const Process* process : ranked_processes(snapshot)) pids.push_back(raw(process->key.pid));
    EXPECT_THAT(pids, ElementsAre(10, 12));
    EXPECT_EQ(snapshot.quality.samples, 2);
}

TEST(Lifecycle, LostAndThrottledRecordsAreCounted) {
    test::Replay replay;
    replay.engine.on_record(perf::Lost{.count = 7});
    replay.engine.on_record(perf::Lost{.count = 5});
    replay.engine.on_record(perf::Throttle{});
    EXPECT_EQ(replay.close().quality, (Quality{.lost = 12, .throttled = 1}));
    EXPECT_EQ(replay.close().quality, Quality{});
}

// Records run behind the clock, so /proc shows a process as it is after them.
class ListedProcess : public testing::Test {
protected:
    ListedProcess() {
        scratch_.write("proc/5000000/maps", "1000-2000 r-xp 00000000 08:01 7 /absent/b.so\n");
    }
    std::map<std::string, uint64_t> finish() {
        replay_.now = monotonic_now();
        replay_.sample(kPid, 0x1020);
        return leaves(replay_.close());
    }

    static constexpr int kPid = 5'000'000;  // above any pid_max
    test::Scratch scratch_;
    LiveProbe probe_{os::Root(scratch_.path())};
    test::Replay replay_{{.probe = &probe_, .root = os::Root(scratch_.path())}};
};

TEST_F(ListedProcess, NamesEarlierSamplesOnceNothingIsSeenToIntervene) {
    replay_.sample(kPid, 0x1010);
    EXPECT_THAT(finish(),
                ElementsAre(Pair("[unknown] b.so+0x10", 1), Pair("[unknown] b.so+0x20", 1)));
}

TEST_F(ListedProcess, AnOlderRecordDoesNotOverwriteTheListing) {
    replay_.sample(kPid, 0x1010);
    replay_.map(kPid, 0x1000, 0x2000, "/absent/a.so");
    EXPECT_THAT(finish(),
                ElementsAre(Pair("[unknown] [unknown]+0x1010", 1), Pair("[unknown] b.so+0x20", 1)));
}

TEST_F(ListedProcess, SamplesBeforeAnExecAreNotNamedFromTheNewProgram) {
    replay_.sample(kPid, 0x1010);
    replay_.exec(kPid, "next");
    replay_.map(kPid, 0x1000, 0x2000, "/absent/b.so");
    EXPECT_THAT(finish(),
                ElementsAre(Pair("[unknown] [unknown]+0x1010", 1), Pair("next b.so+0x20", 1)));
}

}  // namespace
}  // namespace numatop
