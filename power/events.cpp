#include "power/events.h"

namespace numatop::power {
namespace {

// Data from the memory of this chip, of another chip in its group, and of a distant one.
// Bits 16 to 19 of a code choose its counter. The kernel's list leaves that open from POWER10 on,
// where the fourth is kept free for mem-loads. On POWER9 the two take turns on it.
struct MemoryRow {
    uint32_t first_version, last_version;
    uint64_t local, remote, distant;
};

constexpr MemoryRow kMemoryRows[] = {
    {0x4b, 0x4e, 0x2c048, 0x3c04a, 0x4c04c},                                   // POWER8 and 9
    {0x80, 0x82, 0x094040000002c040, 0x0d4040000003c040, 0x0f4040000001c040},  // POWER10 and 11
};

}  // namespace

Result<std::vector<perf::AccessEvent>> marked_load_events(const os::Root& root) {
    const auto pmu = perf::Pmu::find(root, "cpu");
    if (!pmu) return fail("the kernel offers no CPU PMU");
    return std::vector<perf::AccessEvent>{{.code = TRY(pmu->encode("mem-loads"))}};
}

Result<perf::DramCounters> dram_counters(const os::Root& /*root*/, const os::CpuModel& cpu) {
    for (const MemoryRow& row : kMemoryRows) {
        if (cpu.model < row.first_version || cpu.model > row.last_version) continue;
        return perf::DramCounters{.local = {{.config = row.local}},
                                  .remote = {{.config = row.remote}, {.config = row.distant}}};
    }
    return perf::DramCounters{};
}

}  // namespace numatop::power
