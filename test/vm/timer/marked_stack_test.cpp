#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "test/support/programs.h"

namespace numatop::test {
namespace {

TEST(MarkedStack, GivesWholeChainsAndStaysOnItsNode) {
    ASSERT_EQ(run("cat /proc/sys/kernel/numa_balancing").out, "1\n");
    Background target("taskset -c 0 " + workload_path("deep_stack"));
    ASSERT_EQ(target.read_line(), "ready");
    const Ran scanned = run(fmt::format(
        "until grep -Eq 'numa_scan_seq.* [1-9][0-9]*$' /proc/{}/sched; do sleep 0.2; done",
        target.pid()));
    ASSERT_EQ(scanned.status, 0) << scanned.err;

    const Ran ran =
        run(fmt::format("taskset -c 1 {} report --format json --no-lines -F 200 -t 8 -p {}",
                        numatop_path(), target.pid()),
            120);
    ASSERT_EQ(ran.status, 0) << ran.err;
    std::map<std::string, double> samples;
    const auto report = nlohmann::json::parse(ran.out);
    for (const auto& chain : report.at("processes").at(0).at("chains"))
        samples[chain.at("end")] += chain.at("samples").get<double>();
    fmt::print("{} whole, {} cut\n", samples["whole"], samples["cut"]);
    // Those from before the stack was first read stay cut.
    EXPECT_GT(samples["whole"], 3 * samples["cut"]);
    EXPECT_THAT(run(fmt::format("grep -w stack /proc/{}/numa_maps", target.pid())).out,
                testing::AllOf(testing::HasSubstr("N0="), testing::Not(testing::HasSubstr("N1="))));
}

}  // namespace
}  // namespace numatop::test
