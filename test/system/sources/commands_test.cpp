#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sched.h>

#include <nlohmann/json.hpp>

#include "test/support/programs.h"
#include "test/support/scratch.h"
#include "test/system/sources/sampling_here.h"

namespace numatop::test {
namespace {

using testing::HasSubstr;

TEST(Info, DescribesAnotherMachineFromItsFilesAlone) {
    const Scratch files;
    files.write(
        "proc/cpuinfo",
        "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\nmodel name\t: EPYC\x1b[2J\n");
    files.write("sys/bus/event_source/devices/ibs_op/type", "9\n");
    for (const int node : {0, 4}) {
        const std::string folder = fmt::format("sys/devices/system/node/node{}/", node);
        files.write(folder + "cpulist", node == 0 ? "0-3\n" : "\n");
        files.write(folder + "distance", node == 0 ? "10 40\n" : "40 10\n");
        files.write(folder + "meminfo", fmt::format("Node {} MemTotal: 2097152 kB\n", node));
    }
    const std::string command = numatop_path() + " info --root " + files.path();
    const auto info = nlohmann::json::parse(run(command + " --format JSON").out);
    EXPECT_EQ(info.at("version"), 1);
    EXPECT_EQ(info.at("nodes").at(1).at("id"), 4);
    EXPECT_EQ(info.at("nodes").at(1).at("distances"), nlohmann::json({40, 10}));
    EXPECT_EQ(info.at("sources_tried"), false);
    EXPECT_EQ(source_named(info, "ibs").at("available"), true);
    EXPECT_EQ(source_named(info, "pebs").at("problem"), "it needs an Intel CPU");

    const std::string text = run(command).out;
    EXPECT_THAT(text, testing::ContainsRegex("2G .* 0-3 +10 40"));
    EXPECT_THAT(text, HasSubstr("EPYC\\x1b[2J"));
    EXPECT_THAT(run(command + "/missing").err, HasSubstr("missing"));
}

TEST(Info, AgreesWithPerfOnWhatCanBeCounted) {
    SKIP_UNLESS_ROOT();
    SKIP_WITHOUT_PROGRAM("perf");
    const Ran counted = run("perf stat -x, -e instructions true");
    if (counted.status != 0) GTEST_SKIP() << "perf does not work here";
    const auto info = nlohmann::json::parse(run(numatop_path() + " info --format json").out);
    const auto instructions = source_named(info, "instructions");
    const bool has_pmu = counted.err.find("<not supported>") == std::string::npos;
    EXPECT_EQ(instructions.at("available"), has_pmu);
    EXPECT_EQ(instructions.at("errno").is_null(), has_pmu);
    EXPECT_EQ(source_named(info, "timer").at("available"), true);
}

// On a machine with PEBS or IBS, this is where they are tested.
TEST(Selftest, PassesWithEverySourceOfThisMachine) {
    SKIP_UNLESS_SAMPLING_AS_ROOT();
    const Ran ran = run(numatop_path() + " selftest -t 1.5");
    EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
    EXPECT_THAT(ran.out, testing::ContainsRegex("timer +array B's share of cpu-time .* ok"));
    EXPECT_THAT(ran.out, testing::ContainsRegex("timer +wait's share of CPU time .* ok"));
}

TEST(Selftest, GoesOnUntilItHasEnoughSamples) {
    SKIP_UNLESS_SAMPLING_AS_ROOT();
    // A third of that time has 67 samples, and a share needs 100.
    const std::string pinned = fmt::format("taskset -c {} ", ::sched_getcpu());
    const Background first(pinned + "sha256sum /dev/zero"), second(pinned + "sha256sum /dev/zero");
    const Ran ran = run(pinned + numatop_path() + " selftest -t 0.1");
    EXPECT_THAT(ran.out, testing::ContainsRegex("timer +array B's share of cpu-time .* (ok|WRONG)"))
        << ran.err;
}

TEST(Selftest, GivesAReportWithEachEventAndFigureButNoHost) {
    SKIP_UNLESS_SAMPLING_AS_ROOT();
    if (run("unshare --uts true").status != 0) GTEST_SKIP() << "needs a UTS namespace";
    const Ran ran = run(fmt::format(
        "unshare --uts sh -c 'echo secret-host >/proc/sys/kernel/hostname && {} selftest -t 0.5 "
        "--format json'",
        numatop_path()));
    EXPECT_THAT(ran.out, testing::Not(HasSubstr("secret-host")));
    const auto report = nlohmann::json::parse(ran.out);
    EXPECT_EQ(report.at("passed"), ran.status == 0);
    EXPECT_EQ(report.at("kernel").get<std::string>() + "\n", run("uname -r").out);
    // The workload waits longest for array B, however few samples a busy machine leaves us.
    EXPECT_GT(report.at("trials").back().at("checks").at(0).at("expected"), 0.5);
    const std::vector<nlohmann::json> events = report.at("events");
    const auto cycles =
        std::ranges::find_if(events, [](const auto& event) { return event.at("type") == 0; });
    ASSERT_NE(cycles, events.end());
    EXPECT_EQ(cycles->at("config"), "0x0");
    EXPECT_EQ(cycles->at("errno"), source_named(report, "cycles").at("errno"));
}

}  // namespace
}  // namespace numatop::test
