#include "profile/timer/cache/working_sets.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace numatop {
namespace {

using Served = MemoryUse::Served;
constexpr uint64_t kKiB = 1 << 10, kMiB = 1 << 20, kGiB = 1 << 30;

// Two nodes of eight CPUs, each with a cache of 32 MiB.
os::Topology two_sockets() {
    os::Topology topology{.last_level_cache_bytes = 32 * kMiB};
    for (int node = 0; node < 2; ++node) {
        std::vector<CpuId>& cpus = topology.cache_domains.emplace_back();
        for (int cpu = 0; cpu < 8; ++cpu) cpus.push_back(CpuId{node * 8 + cpu});
        topology.nodes.push_back({static_cast<NodeId>(node), cpus});
    }
    return topology;
}

class WorkingSetsTest : public ::testing::Test {
protected:
    static MemoryUse touch(uint64_t position, int cpu = 0, bool is_store = false) {
        return {.space = 1,
                .position = position,
                .cpu = CpuId{cpu},
                .cpu_node = static_cast<NodeId>(cpu / 8),
                .is_store = is_store};
    }

    uint64_t below(uint64_t limit) { return random_() % limit; }

    // A rank from 1 up, with a probability of 1 / rank.
    uint64_t zipf_rank(uint64_t ranks) {
        return static_cast<uint64_t>(std::pow(ranks, std::uniform_real_distribution()(random_)));
    }

    // Classifies batches of touches that `make` makes from their index, and keeps the last.
    void run(int batches, int size, const std::function<MemoryUse(int)>& make) {
        for (int batch = 0; batch < batches; ++batch) {
            last_.clear();
            for (int i = 0; i < size; ++i) last_.push_back(make(i));
            sets_->classify(last_);
        }
    }

    // Of the last batch's touches in [from, to).
    double share(Served served, uint64_t from = 0, uint64_t to = UINT64_MAX) const {
        double all = 0, matching = 0;
        for (const MemoryUse& each : last_) {
            if (each.position < from || each.position >= to) continue;
            all += 1;
            // These two count as memory, and differ from it only in their wait.
            const bool is_memory =
                each.served == Served::probably_cache || each.served == Served::contended;
            matching += (is_memory ? Served::memory : each.served) == served ? 1 : 0;
        }
        return matching / all;
    }

    void start(const os::Topology& topology = two_sockets()) { sets_.emplace(topology); }
    void SetUp() override { start(); }

private:
    std::mt19937_64 random_{7};
    std::optional<WorkingSets> sets_;
    std::vector<MemoryUse> last_;
};

TEST_F(WorkingSetsTest, DecidesASmallLoopInItsFirstHundredSamples) {
    for (const os::Topology& topology : {two_sockets(), os::Topology{}}) {
        start(topology);
        run(1, 100, [&](int) { return touch(below(16 * kKiB)); });
        EXPECT_EQ(share(Served::cache), 1);
    }
}

TEST_F(WorkingSetsTest, TellsASmallLoopFromTheScansThatShareItsCache) {
    for (const int batches : {1, 30}) {
        run(batches, 8000, [&](int i) {
            return touch(i % 8 == 0 ? below(16 * kKiB) : kGiB + below(kGiB), i % 8);
        });
        EXPECT_EQ(share(Served::cache, 0, kGiB), 1);
        EXPECT_GT(share(Served::memory, kGiB), 0.998);
    }
}

TEST_F(WorkingSetsTest, PoolsNeighbouringPagesToDecideALargerArray) {
    run(3, 1000, [&](int) { return touch(below(4 * kMiB)); });
    EXPECT_GT(share(Served::cache), 0.97);
}

TEST_F(WorkingSetsTest, KeepsAsMemoryWhatFitsAloneButNotTogether) {
    for (const uint64_t regions : {8, 200}) {
        start();
        for (const int batches : {1, 60}) {
            run(batches, 1000, [&](int) { return touch(below(regions) * kGiB + below(8 * kMiB)); });
            EXPECT_GT(share(Served::memory), 0.99);
        }
    }
}

TEST_F(WorkingSetsTest, KeepsAddressSpacesAndCachesApart) {
    run(4, 4000, [&](int) {
        MemoryUse each = touch(below(kMiB));
        each.space = below(200);
        return each;
    });
    EXPECT_GT(share(Served::memory), 0.99);

    start();
    run(4, 9000,
        [&](int i) { return i % 9 == 0 ? touch(below(4 * kMiB), 8) : touch(kGiB + below(kGiB)); });
    EXPECT_GT(share(Served::cache, 0, kGiB), 0.97);
}

TEST_F(WorkingSetsTest, HotKeysDoNotMakeTheTailCached) {
    constexpr uint64_t kLines = kGiB / 64;
    for (const int batches : {1, 30}) {
        run(batches, 1000, [&](int) { return touch(zipf_rank(kLines) * 64); });
        EXPECT_GT(share(Served::cache, 0, 16 * kKiB), 0.97);
        EXPECT_GT(share(Served::memory, 32 * kMiB), 0.99);
    }

    // One hot line in every 256 KiB of a heap that is otherwise cold.
    start();
    run(10, 2000, [&](int i) {
        return touch(i % 2 == 0 ? below(256) * 256 * kKiB + 512 : below(64 * kMiB));
    });
    EXPECT_NEAR(share(Served::cache), 0.5, 0.02);
}

TEST_F(WorkingSetsTest, AScanThatStallsAtEachPageIsMemory) {
    run(20, 1000, [&](int) { return touch(below(128 * kMiB) & ~uint64_t{4095}); });
    EXPECT_GT(share(Served::memory), 0.99);
}

TEST_F(WorkingSetsTest, DoesNotBelieveTheCacheSizeOfAGuest) {
    os::Topology guest = two_sockets();
    guest.last_level_cache_bytes = 480 * kMiB;
    guest.virtualized = true;
    start(guest);
    run(20, 4000, [&](int) { return touch(below(64 * kMiB)); });
    EXPECT_GT(share(Served::memory), 0.99);
}

TEST_F(WorkingSetsTest, ForgetsWhatIsNoLongerHot) {
    run(4, 8000, [&](int) { return touch(below(4 * kMiB)); });
    run(12, 8000, [&](int) { return touch(below(256 * kMiB)); });
    EXPECT_GT(share(Served::memory, 0, 4 * kMiB), 0.95);
}

TEST_F(WorkingSetsTest, ALineThatSeveralNodesWriteBounces) {
    run(1, 200, [&](int i) { return touch(1024 + i % 2 * 8, i % 2 * 8, true); });
    EXPECT_EQ(share(Served::bouncing), 1);

    start();
    run(2, 2000, [&](int i) { return touch(below(256 * kKiB), i % 2 * 8, true); });
    EXPECT_LT(share(Served::cache), 0.01);
}

TEST_F(WorkingSetsTest, ALineThatOneNodeWritesAndAnotherReadsIsNotCached) {
    run(1, 200, [&](int i) { return touch(1024, i % 2 * 8, i % 2 == 0); });
    EXPECT_EQ(share(Served::memory), 1);
}

TEST_F(WorkingSetsTest, PaddingOf64BytesIsTooLittleForLongerLines) {
    os::Topology topology = two_sockets();
    topology.units.line_bytes = 128;
    start(topology);
    run(1, 200, [&](int i) { return touch(1024 + i % 2 * 64, i % 2 * 8, true); });
    EXPECT_EQ(share(Served::bouncing), 1);
}

TEST_F(WorkingSetsTest, SharingThatCostsNothingIsCached) {
    const std::map<std::string, std::function<MemoryUse(int)>> ways{
        {"only read", [&](int i) { return touch(below(16 * kKiB), i % 2 * 8); }},
        {"within a node", [&](int i) { return touch(1024, i % 8, true); }},
        {"a line each", [&](int i) { return touch(i % 2 * 64, i % 2 * 8, true); }},
        {"migrating", [&](int i) { return touch(below(16 * kKiB), i / 500 * 8, true); }},
    };
    for (const auto& [name, make] : ways) {
        start();
        run(2, 1000, make);
        EXPECT_EQ(share(Served::cache), 1) << name;
    }
}

}  // namespace
}  // namespace numatop
