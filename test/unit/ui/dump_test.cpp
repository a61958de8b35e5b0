#include <gmock/gmock.h>

#include "common/base/text.h"
#include "test/support/sample_server.h"
#include "test/unit/ui/outputs.h"

namespace numatop::ui {
namespace {

using test::snapshot_of;
using testing::HasSubstr;
using testing::StartsWith;

const Subject kPostgres{ProcessKey{ProcessId{100}}};
const Subject kWorker{kPostgres.process, ThreadId{101}};
const Subject kSegment{.process = kPostgres.process, .region = 2};

// Each line of the dump must start as given; our own columns come after Intel's.
void expect_dump(const Snapshot& snapshot, const Place& place,
                 const std::vector<std::string>& starts) {
    const std::string dump = dump_of(snapshot, place);
    ASSERT_THAT(dump, StartsWith("\n*** "));
    const std::vector<std::string_view> lines = lines_of(dump);
    ASSERT_GE(lines.size(), starts.size()) << dump;
    for (size_t line = 0; line < starts.size(); ++line)
        EXPECT_THAT(std::string(lines[line]), StartsWith(starts[line]));
}

TEST(Dump, ProcessWindowsHaveIntelsLayout) {
    const Snapshot snapshot = snapshot_of({.has_pmu = true});
    expect_dump(snapshot, {Window::processes},
                {"*** Monitoring 3 processes and 4 threads (interval: 1.0s)",
                 "       PID           PROC     RMA(K)     LMA(K)    RMA/LMA        CPI      CPU%%",
                 "       100       postgres      380.0      190.0        2.0       0.50      25.0 ",
                 "       200          redis        0.0        0.0          -          -      37.5 ",
                 "       300        sleeper"});
    expect_dump(snapshot, {Window::per_instruction},
                {"*** Monitoring 3", "       PID           PROC     RPI(K)     LPI(K)    RMA/LMA",
                 "       100       postgres        0.1        0.0        2.0"});
    expect_dump(
        snapshot, {Window::process, kPostgres},
        {"*** Monitoring the process \"postgres\" (100) (interval: 1.0s)",
         " NODE    RPI(K)    LPI(K)     RMA(K)     LMA(K)   RMA/LMA       CPI     CPU%%",
         "    0       0.1       0.0      380.0      190.0       2.0      0.50     50.0 ", "    1"});
    expect_dump(
        snapshot, {Window::threads, kPostgres},
        {"*** Monitoring all threads in \"postgres\" (100) (interval: 1.0s)",
         "       LWP    RPI(K)",
         "       101       0.1       0.0      380.0      190.0       2.0      0.50     60.0 "});
    expect_dump(snapshot, {Window::process, kWorker},
                {"*** Monitoring the thread 101 in \"postgres\" (interval: 1.0s)"});
    expect_dump(snapshot, {Window::cache, kPostgres},
                {"*** Monitoring a process with LLC occupancy (interval: 1.0s)",
                 "       PID           PROC     RMA(K)     LMA(K)    LLC.OCCUPANCY(MB)      CPU%%",
                 "       100       postgres      380.0      190.0                 12.0      25.0"});
    expect_dump(
        snapshot, {Window::bandwidth, kPostgres},
        {"*** Monitoring a process with memory bandwidth (interval: 1.0s)",
         "       PID           PROC    RMA(K)    LMA(K)   MBAND.TOTAL   MBAND.LOCAL     CPU%%",
         "       100       postgres     380.0     190.0       700.0MB       200.0MB     25.0"});
    // resctrl was read for the process, so the thread has no figure.
    expect_dump(snapshot, {Window::cache, kWorker},
                {"*** Monitoring a thread with", "       LWP",
                 "       101       postgres      380.0      190.0                    -"});
}

TEST(Dump, MemoryAndNodeWindowsHaveIntelsLayout) {
    const Snapshot snapshot = snapshot_of({.has_pmu = true});
    // The segment has 500 loads of 400 cycles and 100 of 1000, at 2 GHz.
    expect_dump(snapshot, {Window::regions, kPostgres},
                {"*** Monitoring memory areas (pid: 100, AVG.LAT: 180ns, interval: 1.0s)",
                 "            ADDR    SIZE   ACCESS%%    LAT(ns)                              DESC "
                 "  P50(ns)   P90(ns)   P99(ns)",
                 "    7F0001000000      1G      63.2         250                     /SYSV0052e2c1 "
                 "      200       500       500"});
    expect_dump(snapshot, {Window::memory_nodes, kWorker},
                {"*** Memory access node distribution overview (lwpid: 101, interval: 1.0s)",
                 " NODE       ACCESS%%        LAT(ns)", "    0           0.0               -",
                 "    1         100.0             250"});
    expect_dump(snapshot, {Window::region, kSegment},
                {"*** Break down of memory area for physical memory on node (interval: 1.0s)",
                 "*** Memory area(7F0001000000, 1G), process(100)",
                 "               -      0B       0       0.0 ",
                 "    7F0001000000    512M       1     100.0         250"});
    expect_dump(snapshot, {Window::nodes},
                {"*** Node Overview (interval: 1.0s)",
                 " NODE     MEM.ALL    MEM.FREE     RMA(K)     LMA(K)    RMA/LMA       CPU%%",
                 "    0       16.0G        8.0G      380.0      190.0        2.0       55.0 "});
    expect_dump(
        snapshot, {Window::node, {.node = NodeId{0}}},
        {"*** Node0 information (interval: 1.0s)", "CPU:                                      0-1",
         "CPU%:                                   55.0%",
         "RMA:                                   380.0K",
         "LMA:", "MEM total:                              16.0G",
         "MEM free:", "MEM active:                                 -", "MEM inactive:", "Dirty:",
         "Writeback:", "Mapped:", "QPI/UPI 1 bandwidth:                  300.0MB",
         "Memory controller bandwidth:          900.0MB"});
}

TEST(Dump, ChainsHaveIntelsLayoutWithCountsModulesAndLines) {
    const Snapshot snapshot = snapshot_of({.has_pmu = true});
    expect_dump(snapshot, {Window::chains, kPostgres},
                {"*** Call-chain when process generates \"RMA\" (pid: 100, interval: 1.0s)",
                 "Call-chain list:", "<- call-chain 1: ->  SHARE% 83.3  REMOTE 500",
                 "next_tuple (inlined)  app  heap.h:12", "scan  app  src/scan.c:40", "execute  app",
                 "backend", "main", " ", "<- call-chain 2: ->  SHARE% 16.7"});
    expect_dump(snapshot, {Window::chains, kPostgres, Ranking::remote_dram},
                {"*** Call-chain when process generates \"RMA\"",
                 "Call-chain list:", "<- call-chain 1: ->  SHARE% 100.0  RMA(K) 380.0",
                 "next_tuple", "scan", "vacuum"});
    expect_dump(snapshot, {Window::chains, kSegment},
                {"*** Call-chain when process accesses the memory area (pid: 100) (interval: 1.0s)",
                 "            ADDR", "    7F0001000000      1G      63.2 ", "Call-chain list:"});
    EXPECT_THAT(dump_of(snapshot, {Window::chains, kPostgres}),
                HasSubstr("schedule  app\n[cut]\n"));
    EXPECT_THAT(dump_of(snapshot, {Window::chains, {ProcessKey{ProcessId{300}}}}),
                HasSubstr("<- Detecting call-chain ... -> \n"));
}

TEST(Dump, CounterColumnsAreDashesWithoutCounters) {
    expect_dump(snapshot_of({}), {Window::processes},
                {"***", "       PID           PROC     RMA(K)",
                 "       100       postgres          -          -          -          -      25.0  "
                 "        -"});
}

}  // namespace
}  // namespace numatop::ui
