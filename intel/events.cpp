#include "intel/events.h"

#include <algorithm>
#include <array>
#include <set>

#include "common/os/topology.h"

namespace numatop::intel {
namespace {

// Loads that take longer have missed the first two cache levels, or waited for a fill.
constexpr int kLatencyThresholdCycles = 30;

// Offcore response events. Each has a register of its own for its mask, so one counts remote DRAM
// and the other local.
struct OffcoreRow {
    std::array<uint8_t, 4> models;  // of family 6
    uint64_t remote_event, remote_mask, local_event, local_mask;
    // The DRAM of the socket's other clusters, where neither mask has it. It is another node's.
    uint64_t cluster_mask = 0;
};

constexpr uint64_t kOtherClusters = 0x708000001;

constexpr OffcoreRow kOffcoreRows[] = {
    {{0x1a, 0x2e}, 0x01b7, 0x2011, 0, 0},                            // Nehalem
    {{0x2c, 0x2f}, 0x01b7, 0x2011, 0x01bb, 0x5011},                  // Westmere
    {{0x2d, 0x3e, 0x3f}, 0x01b7, 0x67f800001, 0x01bb, 0x600400001},  // Sandy Bridge to Haswell
    {{0x4f}, 0x01b7, 0x638000001, 0x01bb, 0x604000001},              // Broadwell
    {{0x55}, 0x01b7, 0x63b800001, 0x01bb, 0x604000001},              // Skylake, Cascade Lake
    {{0x6a, 0x6c}, 0x01b7, 0x730000001, 0x01bb, 0x104000001, kOtherClusters},  // Ice Lake
    // Sapphire to Granite Rapids
    {{0x8f, 0xcf, 0xad, 0xae}, 0x012a, 0x730000001, 0x012b, 0x104000001, kOtherClusters},
    {{0xaf}, 0x01b7, 0x730000001, 0x02b7, 0x184000001},  // Sierra Forest
};

// Granite Rapids and Sierra Forest count each sub-channel apart, and early kernels name neither.
constexpr std::array<uint8_t, 3> kSubChannelModels = {0xad, 0xae, 0xaf};

bool is_one_of(const os::CpuModel& cpu, std::span<const uint8_t> models) {
    return cpu.family == 6 && cpu.model != 0 && std::ranges::count(models, cpu.model) > 0;
}

bool has_clusters(const os::Topology& topology) {
    std::set<int> sockets;
    return std::ranges::any_of(topology.nodes, [&](const os::Node& node) {
        return node.socket && !sockets.insert(*node.socket).second;
    });
}

std::vector<std::string_view> controller_events(const perf::Pmu& pmu, const os::CpuModel& cpu) {
    if (pmu.has_event("cas_count_read_sch0")) {
        return {"cas_count_read_sch0", "cas_count_read_sch1", "cas_count_write_sch0",
                "cas_count_write_sch1"};
    }
    if (is_one_of(cpu, kSubChannelModels)) {
        return {"event=0x05,umask=0xcf", "event=0x06,umask=0xcf", "event=0x05,umask=0xf0",
                "event=0x06,umask=0xf0"};
    }
    return {"cas_count_read", "cas_count_write"};
}

// Only the flits that carry data.
struct LinkRow {
    std::string_view pmu_prefix, terms;
    double bytes_per_flit;
};

constexpr LinkRow kLinkRows[] = {
    {"uncore_qpi_", "event=0x00,umask=0x02", 8},         // sent
    {"uncore_upi_", "event=0x02,umask=0x0f", 64.0 / 9},  // sent
    {"uncore_upi_", "event=0x03,umask=0x0f", 64.0 / 9},  // received
};

}  // namespace

Result<std::vector<perf::AccessEvent>> load_latency_events(const os::Root& root) {
    std::vector<perf::AccessEvent> events;
    for (const perf::Pmu& pmu : perf::Pmu::find_cores(root)) {
        const int64_t most_precise = pmu.capability("max_precise").value_or(2);
        if (most_precise == 0) return fail("the kernel finds no PEBS (caps/max_precise is 0)");
        perf::AccessEvent event{
            .code = TRY(pmu.encode(fmt::format("mem-loads,ldlat={}", kLatencyThresholdCycles))),
            // From Sapphire Rapids on, 3 means the one counter that mem-loads cannot use.
            .precise_ip = static_cast<unsigned>(std::min<int64_t>(most_precise, 2))};
        // Where sysfs has this event, mem-loads works only in a group that it leads.
        if (pmu.has_event("mem-loads-aux")) event.group_leader = TRY(pmu.encode("mem-loads-aux"));
        events.push_back(std::move(event));
    }
    if (events.empty()) return fail("the kernel offers no CPU PMU");
    return events;
}

Result<perf::DramCounters> dram_counters(const os::Root& root, const os::CpuModel& cpu) {
    perf::DramCounters counters;
    for (const OffcoreRow& row : kOffcoreRows) {
        if (!is_one_of(cpu, row.models)) continue;
        // A kernel that does not know the CPU opens the event all the same, and ignores the mask.
        if (const auto pmu = perf::Pmu::find(root, "cpu"); pmu && !pmu->has_format("offcore_rsp")) {
            return fail("the kernel is older than this CPU: its PMU has no 'offcore_rsp'");
        }
        uint64_t mask = row.remote_mask;
        if (row.cluster_mask != 0 && has_clusters(TRY(os::read_topology(root))))
            mask |= row.cluster_mask;
        counters.remote = {{.config = row.remote_event, .config1 = mask}};
        if (row.local_event != 0) {
            counters.local = {{.config = row.local_event, .config1 = row.local_mask}};
        }
    }
    return counters;
}

std::vector<perf::TrafficCounter> traffic_counters(const os::Root& root, const os::CpuModel& cpu) {
    std::vector<perf::TrafficCounter> counters;
    for (const perf::Pmu& pmu : perf::Pmu::find_numbered(root, "uncore_imc_")) {
        for (const std::string_view terms : controller_events(pmu, cpu)) {
            if (const auto code = pmu.encode(terms)) {
                counters.push_back({*code, pmu.bytes_per_count(terms).value_or(64)});
            }
        }
    }
    for (const LinkRow& row : kLinkRows) {
        uint32_t link = 0;
        for (const perf::Pmu& pmu : perf::Pmu::find_numbered(root, row.pmu_prefix)) {
            if (const auto code = pmu.encode(row.terms)) {
                counters.push_back({*code, row.bytes_per_flit, link++});
            }
        }
    }
    return counters;
}

}  // namespace numatop::intel
