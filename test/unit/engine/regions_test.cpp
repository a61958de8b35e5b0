#include <gmock/gmock.h>

#include "common/os/process_pages.h"
#include "common/os/process_status.h"
#include "profile/snapshot/latency.h"
#include "profile/snapshot/merge.h"
#include "profile/snapshot/objects.h"
#include "profile/snapshot/query.h"
#include "test/unit/engine/replay.h"

namespace numatop {
namespace {

constexpr uint64_t kMiB = 1 << 20;

TEST(Regions, AGrowingHeapIsOneRegionAndACutMappingIsTwo) {
    test::Replay replay;
    replay.exec(10, "app");
    replay.map(10, 16 * kMiB, 17 * kMiB, "[heap]");
    replay.sample(10, 0x10, 16 * kMiB, 0);
    replay.map(10, 16 * kMiB, 32 * kMiB, "[heap]");
    replay.sample(10, 0x10, 31 * kMiB, 1);
    replay.map(10, 64 * kMiB, 96 * kMiB);
    replay.map(10, 72 * kMiB, 73 * kMiB, "/data/file");
    replay.sample(10, 0x10, 65 * kMiB, 0);
    replay.sample(10, 0x10, 90 * kMiB, 0);
    const Process process = replay.close().processes.at(0);
    std::vector<std::string> rows;
    for (const auto& [index, counts] : by_region(process)) {
        const Region& region = process[index];
        rows.push_back(fmt::format("{} {}-{} {}+{}", region.name, raw(region.range.start) / kMiB,
                                   raw(region.range.end) / kMiB, counts.local, counts.remote));
    }
    EXPECT_THAT(rows,
                testing::ElementsAre("[heap] 16-32 1+1", "[anon] 64-72 1+0", "[anon] 73-96 1+0"));
}

TEST(Regions, SharedMemoryIsNamedByItsKind) {
    const auto mappings = os::parse_memory_maps(
        "1000-2000 rw-s 00000000 00:01 0 /SYSV0052e2c1 (deleted)\n"
        "2000-3000 rw-s 00000000 00:01 8 /dev/zero (deleted)\n"
        "3000-4000 rw-s 00000000 00:19 9 /dev/shm/two\\012lines\n"
        "4000-5000 rw-p 00000000 08:01 10 /lib/private copy.so\n");
    std::vector<Region> regions;
    regions.reserve(mappings.size());
    for (const auto& mapping : mappings)
        regions.push_back(region_of(mapping).describe(mapping.range));
    ASSERT_EQ(regions.size(), 4);
    EXPECT_EQ(regions[0].name, "[SysV shm key 0x0052e2c1 id 0]");
    EXPECT_TRUE(regions[0].backing);
    EXPECT_EQ(regions[1].kind, RegionKind::anonymous_shared);
    EXPECT_EQ(regions[2].name, "/dev/shm/two\nlines");
    EXPECT_EQ(regions[3].name, "/lib/private copy.so");
    EXPECT_EQ(regions[3].backing, std::nullopt);
}

TEST(FirstTouch, OutlastsIntervalsAndIgnoresFaultsOnPresentPages) {
    test::Replay replay;
    replay.exec(10, "app");
    replay.map(10, 0x1000, 0x2000, "/absent/app");
    replay.map(10, 16 * kMiB, 32 * kMiB);
    for (const uint64_t page_size : {0, 4096}) {
        perf::Sample fault = replay.sample_of(10, 0x1010 + page_size / 256, 16 * kMiB);
        fault.data_page_size = page_size;
        replay.engine.on_sample(
            fault, {.role = SampleRole::page_fault, .weight = 25, .memory_node = NodeId{1}});
    }
    for (int interval = 0; interval < 130; ++interval) replay.close();
    replay.sample(10, 0x1100, 17 * kMiB, 1);
    const Snapshot snapshot = replay.close();
    const std::vector<FirstTouch>& touches = snapshot.processes.at(0).regions.at(0).first_touches;
    ASSERT_EQ(touches.size(), 1);
    EXPECT_EQ(snapshot.code[snapshot.code.leaf_function(touches[0].stack)].name, "app+0x10");
    EXPECT_EQ(touches[0].pages, 25);
    EXPECT_EQ(touches[0].memory_node, NodeId{1});
}

TEST(FirstTouch, OfABufferThatIsMappedAgainCountsEachPageOnce) {
    for (const uint64_t neighbour : {uint64_t{0}, 4 * kMiB}) {
        test::Replay replay;
        const auto fill = [&](uint64_t start, uint64_t ip, uint64_t first_page) {
            for (uint64_t page = first_page; page < 1024; page += 32) {
                replay.engine.on_sample(replay.sample_of(10, ip, start + page * test::kPageBytes),
                                        {.role = SampleRole::page_fault, .weight = 32});
            }
        };
        replay.map(10, 20 * kMiB, 20 * kMiB + neighbour);
        fill(20 * kMiB, 0x10, 0);
        for (uint64_t round = 0; round < 20; ++round) {
            replay.map(10, 16 * kMiB, 20 * kMiB + neighbour);  // as the kernel joins them
            fill(16 * kMiB, 0x20, round * 7 % 32);
        }
        const Snapshot snapshot = replay.close();
        ASSERT_EQ(snapshot.processes.at(0).regions.size(), 1);
        const std::vector<FirstTouch>& touches = snapshot.processes[0].regions[0].first_touches;
        EXPECT_EQ(touches.size(), neighbour == 0 ? 1 : 2);
        for (const FirstTouch& touch : touches) EXPECT_NEAR(touch.pages, 1024, 64);
    }
}

TEST(FirstTouch, CountsInTheMachinesOwnPages) {
    for (const uint64_t page_bytes : {16 << 10, 64 << 10}) {
        FirstTouches touches;
        touches.set_units(
            {.page_bytes = page_bytes, .huge_page_bytes = page_bytes * page_bytes / 8});
        const AddressRange range{VirtualAddress{0}, VirtualAddress{1024 * kMiB}};
        for (uint64_t at = 0; at < 100 * page_bytes; at += page_bytes / 2)
            touches.add(VirtualAddress{at}, {});
        EXPECT_EQ(touches.within(range).at(0).pages, 100);
        EXPECT_EQ(touches.within(range).at(0).bytes, 100 * page_bytes);
    }
}

TEST(Regions, AreasThatTheKernelJoinsDoNotOverlap) {
    test::Replay replay;
    SnapshotMerger merger;
    replay.map(1, 16 * kMiB, 17 * kMiB);
    replay.map(1, 18 * kMiB, 32 * kMiB);
    replay.sample(1, 0x10, 16 * kMiB, 0);
    replay.sample(1, 0x10, 18 * kMiB, 0);
    merger.add(replay.close());
    replay.sample(1, 0x10, 16 * kMiB, 0);
    replay.map(1, 16 * kMiB, 32 * kMiB);
    replay.sample(1, 0x10, 17 * kMiB, 0);
    Snapshot second = replay.close();
    EXPECT_EQ(second.processes.at(0).regions.size(), 1);
    merger.add(std::move(second));
    const Process process = merger.take().processes.at(0);
    ASSERT_EQ(process.regions.size(), 1);
    EXPECT_EQ(process.regions[0].range.size(), 16 * kMiB);
    EXPECT_EQ(sum_tallies(process, {.region = RegionIndex{0}}).samples, 4);
}

TEST(Regions, ASmallBufferDoesNotInheritTheSamplesOfALargeOne) {
    test::Replay replay;
    replay.map(1, 16 * kMiB, 1024 * kMiB);
    replay.sample(1, 0x10, 512 * kMiB, 1);
    replay.map(1, 16 * kMiB, 17 * kMiB);
    replay.sample(1, 0x10, 16 * kMiB, 0);
    const Process process = replay.close().processes.at(0);
    for (const auto& [region, counts] : by_region(process)) {
        EXPECT_EQ(counts.remote, process[region].range.size() > kMiB ? 1 : 0);
    }
}

TEST(FirstTouch, OfOneMappingIsNotShownForItsPredecessor) {
    test::Replay replay;
    replay.engine.on_record(perf::Mmap{
        ProcessId{1}, ThreadId{1}, replay.now,
        os::parse_memory_maps("1000000-2000000 rw-s 00000000 00:01 9 /memfd:old\n").at(0)});
    replay.sample(1, 0x10, 16 * kMiB, 0);
    replay.map(1, 16 * kMiB, 32 * kMiB);
    replay.engine.on_sample(replay.sample_of(1, 0x20, 16 * kMiB), {SampleRole::page_fault});
    const Process process = replay.close().processes.at(0);
    ASSERT_EQ(process.regions.size(), 2);
    for (const Region& region : process.regions) {
        EXPECT_EQ(region.first_touches.size(), region.backing ? 0 : 1) << region.name;
    }
}

TEST(FirstTouch, StaysBoundedAndStillCountsThePages) {
    constexpr uint64_t kPages = 500'000;
    FirstTouches touches;
    for (uint64_t page = 0; page < kPages; ++page) touches.add(VirtualAddress{page << 12}, {});
    EXPECT_LE(touches.size(), 16'384);
    EXPECT_NEAR(touches.within({VirtualAddress{0}, VirtualAddress{kPages << 12}}).at(0).pages,
                kPages, kPages * 0.1);
}

TEST(FirstTouch, CountsTheBytesOfHugeAndOfSmallPages) {
    constexpr uint64_t kHalf = 256 << 20;
    for (const uint64_t period : {1, 8}) {
        FirstTouches touches;
        for (const uint32_t half : {0, 1}) {
            const uint64_t step = period * (half == 0 ? 2 << 20 : 4096);
            for (uint64_t offset = 0; offset < kHalf; offset += step) {
                touches.add(VirtualAddress{half * kHalf + offset},
                            {.stack = StackId{half}, .faults = static_cast<float>(period)});
            }
        }
        const auto halves = touches.within({VirtualAddress{0}, VirtualAddress{2 * kHalf}});
        ASSERT_EQ(halves.size(), 2U);
        for (const FirstTouch& touch : halves) EXPECT_NEAR(touch.bytes, kHalf, 0.25 * kHalf);
    }
}

TEST(Residency, EachMappingCountsInItsOwnPageSize) {
    const auto mappings = os::parse_numa_maps(
        "1000 default file=/bin/N0\\0753 mapped=3 N0=2 N1=1 kernelpagesize_kB=4\n"
        "200000 prefer (many):0-1 file=/anon_hugepage huge N1=5 kernelpagesize_kB=2048\n"
        "40000000 weighted interleave:0-3 huge N33=1 kernelpagesize_kB=1048576\n"
        "80000000 bind:1\n");
    ASSERT_EQ(mappings.size(), 4);
    using Bytes = std::map<NodeId, uint64_t>;
    EXPECT_EQ(mappings[0].node_bytes, (Bytes{{NodeId{0}, 8192}, {NodeId{1}, 4096}}));
    EXPECT_EQ(mappings[1].node_bytes, (Bytes{{NodeId{1}, 10 * kMiB}}));
    EXPECT_EQ(mappings[1].policy, "prefer (many):0-1");
    EXPECT_EQ(mappings[2].node_bytes, (Bytes{{NodeId{33}, 1024 * kMiB}}));
    EXPECT_EQ(mappings[2].policy, "weighted interleave:0-3");
    EXPECT_EQ(mappings[3].page_bytes, std::nullopt);
}

TEST(TaskStat, ANameMayHoldParenthesesAndLineEnds) {
    std::string text = "7 (a) R 9\n(b) S 3";
    for (int field = 5; field <= 52; ++field) text += " " + std::to_string(field);
    const os::TaskStat stat = os::parse_task_stat(text).value();
    EXPECT_EQ(stat.comm, "a) R 9\n(b");
    EXPECT_EQ(stat.parent, ProcessId{3});
    EXPECT_EQ(stat.threads, 20);
    EXPECT_EQ(stat.last_cpu, CpuId{39});
}

TEST(Share, ItsErrorIsTheLongerArmOfWilsonsInterval) {
    EXPECT_NEAR(share_of(500, 1000).error, 0.0309, 1e-4);
    EXPECT_NEAR(share_of(0, 10).error, 0.2775, 1e-4);
}

TEST(Regions, ABufferThatIsMappedAgainInItsPlaceStaysOneRow) {
    constexpr uint64_t kStart = 0x100000, kEnd = 0x200000;
    test::Replay replay;
    SnapshotMerger merger;
    for (int interval = 0; interval < 2; ++interval) {
        for (int round = 0; round < 3; ++round) {
            replay.map(1, kStart, kEnd, "/dev/shm/other");
            replay.map(1, kStart, kEnd);
            replay.sample(1, 0x1000, kStart, 0);
        }
        Snapshot snapshot = replay.close();
        EXPECT_EQ(snapshot.processes.at(0).regions.size(), 1);
        merger.add(std::move(snapshot));
    }
    const Process process = merger.take().processes.at(0);
    EXPECT_EQ(process.regions.size(), 1);
    EXPECT_EQ(process.counts.samples, 6);
}

TEST(Latency, BucketsRiseWithCyclesAndFitAByte) {
    for (uint64_t cycles = 1; cycles < UINT32_MAX / 2; cycles += cycles / 50 + 1) {
        ASSERT_GT(latency_bucket(cycles), 0);
        ASSERT_LT(latency_bucket(cycles), latency_bucket(cycles + cycles / 8 + 1));
    }
    EXPECT_EQ(latency_bucket(UINT32_MAX), 239);
}

TEST(Regions, keep_the_name_that_a_program_gave_them) {
    test::Replay replay;
    replay.exec(7, "app");
    replay.map(7, 0x100000, 0x200000, "[anon:cache]");
    replay.sample(7, 0x1000, 0x180000, 1);
    const Snapshot snapshot = replay.close();
    const Process& process = snapshot.processes.at(0);
    const Region& data = data_at(process, by_data(process).at(0).key);
    EXPECT_EQ(data.name, "[anon:cache]");
    EXPECT_EQ(naming_of(data), "vma-name");
}

}  // namespace
}  // namespace numatop
