// Names and chains as a report shows them, with the whole program between the samples and the
// names.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"
#include "test/workloads/perf_stream.h"

namespace numatop::test {
namespace {

using namespace perf_stream;

TEST(ReportNames, ForkExecAndMappingFromARingThatIsDrainedLast) {
    const Scratch scratch;
    const Ran built =
        run(fmt::format("cd {}; for name in parent child; do echo \"void in_$name(void) {{}}\" | "
                        "gcc -xc - -shared -nostdlib -Wl,-z,noseparate-code -o $name; done; "
                        "nm parent child | sed -n 's/ T in_.*//p'",
                        scratch.path()));
    const auto addresses = lines_of(built.out);
    ASSERT_EQ(addresses.size(), 2U) << built.err;

    constexpr uint64_t kBase = 0x10000;
    const auto stamp = [](uint32_t pid, uint64_t time) { return words({halves(pid, pid), time}); };
    const auto start = [&](uint32_t pid, uint64_t time, const std::string& name) {
        return record(PERF_RECORD_COMM, pack(pid, pid) + padded(name) + stamp(pid, time),
                      PERF_RECORD_MISC_COMM_EXEC) +
               record(PERF_RECORD_MMAP,
                      words({halves(pid, pid), kBase, 4096, 0}) + padded("/" + name) +
                          stamp(pid, time + 1),
                      PERF_RECORD_MISC_USER);
    };
    const auto sample = [&](uint32_t pid, uint64_t time, std::string_view address) {
        return record(PERF_RECORD_SAMPLE,
                      words({kBase + parse_hex(address).value()}) + stamp(pid, time),
                      PERF_RECORD_MISC_USER);
    };
    const std::string later_ring =
        sample(8, 25, addresses[0]) + sample(8, 40, addresses[1]) + sample(8, 41, addresses[1]);
    const std::string earlier_ring =
        start(7, 10, "parent") +
        record(PERF_RECORD_FORK, words({halves(8, 7), halves(8, 7), 20}) + stamp(7, 20)) +
        start(8, 30, "child");
    scratch.write("perf.data",
                  header() +
                      event(attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
                                    PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)) +
                      later_ring + earlier_ring + end_of_round());

    const Ran ran = run(fmt::format("{} report --format folded --symfs {} -i {}", numatop_path(),
                                    scratch.path(), scratch / "perf.data"));
    EXPECT_THAT(lines_of(ran.out),
                testing::ElementsAre(testing::MatchesRegex("child;.*in_child 2"),
                                     testing::MatchesRegex("parent;.*in_parent 1")))
        << ran.err;
}

TEST(ReportNames, NodeJsHasWholeChainsThroughItsCompiledCode) {
    SKIP_UNLESS_ROOT();
    SKIP_WITHOUT_PROGRAM("node");
    const Scratch scratch;
    scratch.write("calls.js", R"(
        function inner(n) { let sum = 0; while (n--) sum = (sum + n * n) | 0; return sum; }
        function outer() { while (process.cpuUsage().user < 500000) inner(1000000); }
        outer();
        console.error(process.pid);)");
    const Ran ran =
        run(fmt::format("cd {}; {} report --format folded -F 500 -- node --perf-basic-prof "
                        "--interpreted-frames-native-stack --no-turbo-inlining calls.js 2>pid; rm "
                        "/tmp/perf-$(grep -x '[0-9]*' pid).map",
                        scratch.path(), numatop_path()));
    EXPECT_THAT(ran.out,
                testing::ContainsRegex("node;_start;[^\n]*node::Start[^\n]*outer [^\n]*inner "))
        << ran.err << scratch.read("pid");
}

}  // namespace
}  // namespace numatop::test
