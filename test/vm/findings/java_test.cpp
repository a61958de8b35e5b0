#include "test/vm/findings/scenario.h"

namespace numatop::test {
namespace {

TEST_F(Scenario, a_java_program_bound_to_the_wrong_node) {
    SKIP_WITHOUT_PROGRAM("javac");
    // The emulator is slow, so the loop is compiled once, and before it goes on.
    Background& jvm = workloads_.emplace_back(
        "numactl --physcpubind=0 --membind=1 java -Xmx128m -Xbatch -XX:-TieredCompilation -cp " +
        workload_path("java") + " Shop chase");
    ASSERT_EQ(jvm.read_line(), "ready");
    ASSERT_EQ(jvm.read_line(), "warm");
    busy_threads_ = 1;
    const json finding = first_finding("remote-memory");
    EXPECT_EQ(finding.value("pid", 0), jvm.pid());
    EXPECT_THAT(finding.dump(1), HasSubstr("Shop.follow"));
}

}  // namespace
}  // namespace numatop::test
