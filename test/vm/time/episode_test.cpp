// A real program that is remote for a while.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "common/base/real_number.h"
#include "test/support/scratch.h"
#include "test/system/files/json_of.h"

namespace numatop::test {
namespace {

class InGuest : public testing::Test {
protected:
    void SetUp() override {
        if (!std::filesystem::exists("/run/job/command")) GTEST_SKIP() << "needs test/vm/boot";
    }

    Scratch scratch;
};

// $NUMATOP_TEST_SECONDS=120 gives the same ten seconds a longer run to hide in.
TEST_F(InGuest, remote_seconds_are_found_and_dated) {
    const char* asked = std::getenv("NUMATOP_TEST_SECONDS");
    const double length = parse_real(asked != nullptr ? asked : "").value_or(20);
    const double remote = asked != nullptr ? 10 : 5;
    Background workload("numactl --physcpubind=1 --membind=1 " + workload_path("placement"));
    ASSERT_EQ(workload.read_line(), "ready");
    const Ran ran = run(
        fmt::format(R"(
        {0} record -F 499 --no-chains -p {1} -t {2} -o {3} &
        until [ -e {3} ]; do sleep 0.2; done
        sleep {4}; taskset -cp 0 {1} >/dev/null; echo $EPOCHREALTIME
        sleep {5}; taskset -cp 1 {1} >/dev/null; echo $EPOCHREALTIME
        wait)",
                    numatop_path(), workload.pid(), length, scratch / "run", length / 3, remote),
        170);
    const auto truth = words_of(ran.out);
    ASSERT_EQ(truth.size(), 2U) << ran.err;
    const nlohmann::json findings = json_of("report -i " + scratch / "run")["findings"];
    ASSERT_EQ(findings.size(), 1U) << findings;
    ASSERT_EQ(findings[0]["episodes"].size(), 1U) << findings;
    EXPECT_EQ(findings[0]["pid"], workload.pid());
    for (size_t index = 0; const char* end : {"start", "end"}) {
        const double error =
            findings[0]["episodes"][0][end].get<double>() - *parse_real(truth[index++]);
        fmt::print("its {} is off by {:.2f} s\n", end, error);
        EXPECT_LT(std::abs(error), 2);
    }
}

}  // namespace
}  // namespace numatop::test
