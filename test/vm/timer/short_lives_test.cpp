// Memory and processes that are gone a moment after their samples.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "test/support/programs.h"
#include "test/support/recorded_run.h"

namespace numatop::test {
namespace {

struct Buffers {
    int mib, life_ms;
    double far_share;
};

class ShortLivedBuffers : public testing::TestWithParam<Buffers> {};

TEST_P(ShortLivedBuffers, AreJudgedByTheirOwnPages) {
    const auto [mib, life_ms, far_share] = GetParam();
    const RecordedRun run = record_run(
        "--no-chains -F 1000", fmt::format("{} {} {} {} {}", workload_path("buffers"), mib, life_ms,
                                           far_share, far_share > 0 ? 4 : 2));
    // By the page, cached or not: a small buffer does stay in the cache.
    double far = 0, placed = 0, all = 0;
    for (const Process& process : run.snapshot.processes) {
        for (const auto& [key, sums] : process.tallies) {
            const Function& function =
                run.snapshot.code[run.snapshot.code.leaf_function(key.stack)];
            if (function.name.find("read_for") == std::string::npos) continue;
            all += sums.weight;
            if (key.memory_node == kNoNode) continue;
            placed += sums.weight;
            if (key.memory_node != key.cpu_node) far += sums.weight;
        }
    }
    fmt::print("true {:.3f}, measured {:.3f}, placed {:.3f}\n", std::stod(run.out), far / placed,
               placed / all);
    EXPECT_NEAR(far / placed, std::stod(run.out), far_share > 0 ? 0.03 : 0.001);
}

INSTANTIATE_TEST_SUITE_P(Sizes, ShortLivedBuffers,
                         testing::Values(Buffers{1, 10, 0}, Buffers{8, 40, 0}, Buffers{1, 10, 0.82},
                                         Buffers{32, 200, 0.82}));

}  // namespace
}  // namespace numatop::test
