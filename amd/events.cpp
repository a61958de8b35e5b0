#include "amd/events.h"

#include <array>

namespace numatop::amd {
namespace {

struct Generation {
    uint64_t fill_event;  // 0x43 counts demand fills, and 0x44 prefetches too
    // Channel N of the data fabric is event `first_channel_event` + 0x40 N. Its masks add up.
    unsigned channels, first_channel_event;
    std::array<unsigned, 4> channel_masks;
};

constexpr Generation kZen2{0x43, 8, 0x07, {0x38}};
constexpr Generation kZen3{0x44, 8, 0x07, {0x38}};
constexpr Generation kZen4{0x44, 12, 0x1f, {0x7fe, 0xbfe, 0x7ff, 0xbff}};
constexpr Generation kZen5{0x44, 12, 0x1f, {0xffe, 0x7ff, 0xbff}};

constexpr uint64_t kLocalDramMask = 0x0800, kRemoteDramMask = 0x4000;

const Generation* generation_of(const os::CpuModel& cpu) {
    const uint32_t series = cpu.model >> 4;
    switch (cpu.family) {
    case 0x17: return &kZen2;
    case 0x19: return series == 0 || series == 2 || series == 4 || series == 5 ? &kZen3 : &kZen4;
    case 0x1a: return &kZen5;
    default: return nullptr;
    }
}

}  // namespace

Result<std::vector<perf::AccessEvent>> ibs_op_events(const os::Root& root) {
    const auto pmu = perf::Pmu::find(root, "ibs_op");
    if (!pmu) return fail("the kernel offers no ibs_op PMU");
    // Counting ops makes each as likely to be picked. Few of them reach memory, so from Zen 4 on
    // the hardware is asked to report only those that left the L3 cache.
    std::string terms = pmu->has_format("cnt_ctl") ? "cnt_ctl=1" : "";
    const bool misses_only = pmu->capability("zen4_ibs_extensions") == 1;
    if (misses_only) terms += ",l3missonly=1";
    perf::AccessEvent event{.code = TRY(pmu->encode(terms)),
                            .usual_per_second = misses_only ? 20e6 : 2e9,
                            .period_step = 16,
                            .takes_exclusions = false};
    // From Linux 6.14 on, the kernel can drop its own samples, as perf_event_paranoid 2 demands.
    if (pmu->has_format("swfilt")) event.user_only_code = TRY(pmu->encode(terms + ",swfilt=1"));
    return std::vector{event};
}

Result<perf::DramCounters> dram_counters(const os::Root& /*root*/, const os::CpuModel& cpu) {
    const Generation* generation = generation_of(cpu);
    if (generation == nullptr) return perf::DramCounters{};
    return perf::DramCounters{.local = {{.config = generation->fill_event | kLocalDramMask}},
                              .remote = {{.config = generation->fill_event | kRemoteDramMask}}};
}

std::vector<perf::TrafficCounter> traffic_counters(const os::Root& root, const os::CpuModel& cpu) {
    std::vector<perf::TrafficCounter> counters;
    const auto add = [&](const perf::Pmu& pmu, std::string_view terms) {
        if (const auto code = pmu.encode(terms)) counters.push_back({*code});
    };
    for (const perf::Pmu& controller : perf::Pmu::find_numbered(root, "amd_umc_")) {
        add(controller, "event=0x0a,rdwrmask=1");
        add(controller, "event=0x0a,rdwrmask=2");
    }
    const Generation* generation = generation_of(cpu);
    const auto fabric = perf::Pmu::find(root, "amd_df");
    if (!counters.empty() || generation == nullptr || !fabric) return counters;
    for (unsigned channel = 0; channel < generation->channels; ++channel) {
        const unsigned event = generation->first_channel_event + 0x40 * channel;
        for (const unsigned mask : generation->channel_masks) {
            if (mask != 0) add(*fabric, fmt::format("event={},umask={}", event, mask));
        }
    }
    return counters;
}

}  // namespace numatop::amd
