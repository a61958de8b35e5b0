#include "profile/source/live/survey.h"

#include "amd/events.h"
#include "common/os/isolated_cpus.h"
#include "intel/events.h"
#include "power/events.h"
#include "profile/timer/address/address_recovery.h"

namespace numatop::live {
namespace {

// A counter's samples only have to rank processes and chains.
constexpr double kCounterRateFactor = 0.25;
// In a second of heavy work on one CPU.
constexpr double kUsualCycles = 3e9, kUsualDramReads = 20e6;

struct VendorRow {
    os::Vendor vendor;
    std::string_view needs;
    Source source;
    Result<std::vector<perf::AccessEvent>> (*access)(const os::Root&);
    Result<perf::DramCounters> (*dram)(const os::Root&, const os::CpuModel&);
    std::vector<perf::TrafficCounter> (*traffic)(const os::Root&, const os::CpuModel&);
};

constexpr VendorRow kVendorRows[] = {
    {os::Vendor::intel, "an Intel CPU", Source::pebs, intel::load_latency_events,
     intel::dram_counters, intel::traffic_counters},
    {os::Vendor::amd, "an AMD CPU", Source::ibs, amd::ibs_op_events, amd::dram_counters,
     amd::traffic_counters},
    {os::Vendor::ibm, "a POWER CPU", Source::power, power::marked_load_events, power::dram_counters,
     nullptr},
};

class Prober {
public:
    Prober(const os::Root& root, CpuId cpu, perf::Kernel* kernel, const Survey& survey)
        : root_(root),
          survey_(survey),
          cpu_(cpu),
          kernel_(kernel),
          refusal_(survey.permission.map([](auto&&) {})),
          permission_(survey.permission.value_or(Permission{})) {}

    Result<EventSpecs> timer() const { return tried({timer_spec(SampleRole::timer, permission_)}); }

    Status kernel_registers() const {
        if (!permission_.kernel_mode) return fail("the kernel is not sampled; run as root");
        return try_open(with_kernel_registers(timer_spec(SampleRole::timer, permission_)))
            .map_error([](const Error& error) {
                return Error{"the kernel withholds its registers, as it does under lockdown",
                             error.code};
            });
    }

    Result<EventSpecs> first_touch() const {
        auto specs = tried({page_fault_spec(permission_, !survey_.isolated_cpus.empty())});
        if (!specs && specs.error().code == EINVAL) {
            specs.error().message += "; page sizes in samples need Linux 5.11";
        }
        return specs;
    }

    Result<EventSpecs> access(const VendorRow& row) const {
        EventSpecs specs;
        for (const perf::AccessEvent& event : TRY(row.access(root_))) {
            specs.push_back(TRY(richest_access(event)));
        }
        specs.push_back(timer_spec(SampleRole::clock, permission_));
        return specs;
    }

    // One of the kernel's generic events, on each kind of core.
    Result<EventSpecs> generic_counter(SampleRole role, perf_hw_id event) const {
        const std::vector<perf::Pmu> cores = perf::Pmu::find_cores(root_);
        if (cores.empty() && kernel_ == nullptr) return fail("the kernel offers no CPU PMU");
        if (cores.size() <= 1)
            return counter(role, {{.type = PERF_TYPE_HARDWARE, .config = event}});
        std::vector<perf::EventCode> codes;
        codes.reserve(cores.size());
        for (const perf::Pmu& pmu : cores) {
            codes.push_back({.type = PERF_TYPE_HARDWARE,
                             .config = uint64_t{pmu.type()} << 32 | event,
                             .cpus = pmu.cpus()});
        }
        return counter(role, codes);
    }

    Result<EventSpecs> counter(SampleRole role, const std::vector<perf::EventCode>& codes) const {
        if (codes.empty()) return fail("no such counter is known for this CPU model");
        if (kernel_ == nullptr && perf::Pmu::find_cores(root_).empty()) {
            return fail("the kernel offers no CPU PMU");
        }
        EventSpecs specs;
        for (const perf::EventCode& code : codes) {
            const double usual = code.type == PERF_TYPE_HARDWARE ? kUsualCycles : kUsualDramReads;
            EventSpec spec = hardware_spec(role, code, usual, permission_);
            spec.rate_factor = kCounterRateFactor;
            // While POWER marks loads, its driver drops each sample that asks for an address and
            // is not of the marked instruction.
            specs.push_back(survey_.cpu.vendor == os::Vendor::ibm ? without_ip(spec) : spec);
        }
        return tried(std::move(specs));
    }

private:
    // Older kernels lack the weight structure, and physical addresses need more permission.
    Result<EventSpec> richest_access(const perf::AccessEvent& event) const {
        const bool filtered = !permission_.kernel_mode && !event.takes_exclusions;
        if (filtered && !event.user_only_code) {
            return fail("before Linux 6.14 it cannot leave out the kernel, so run as root");
        }
        EventSpec spec =
            hardware_spec(SampleRole::memory, filtered ? *event.user_only_code : event.code,
                          event.usual_per_second, permission_);
        spec.period_step = event.period_step;
        spec.attr.precise_ip = event.precise_ip;
        // The addresses of a guest, or of POWER's hypervisor, are not those of the process.
        if (event.takes_exclusions) spec.attr.exclude_guest = spec.attr.exclude_hv = 1;
        if (event.group_leader) spec.group_leader = event_attr(*event.group_leader, permission_);

        const uint64_t required = spec.attr.sample_type | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
        Status outcome;
        for (const uint64_t physical : {uint64_t{PERF_SAMPLE_PHYS_ADDR}, uint64_t{0}}) {
            for (const uint64_t weight : {PERF_SAMPLE_WEIGHT_STRUCT, PERF_SAMPLE_WEIGHT}) {
                spec.attr.sample_type = required | physical | weight;
                outcome = try_open(spec);
                if (outcome) return spec;
            }
        }
        if (outcome.error().code == EINVAL && !event.takes_exclusions && !permission_.whole_cpus) {
            return fail("before Linux 6.2 it cannot follow a thread, so run as root");
        }
        return Failure(outcome.error());
    }

    Result<EventSpecs> tried(EventSpecs specs) const {
        for (const EventSpec& spec : specs) TRY(try_open(spec));
        return specs;
    }

    Status try_open(const EventSpec& spec) const {
        if (!refusal_ || kernel_ == nullptr) return refusal_;
        const perf::Target target = permission_.own_target(spec.cpus.empty() ? cpu_ : spec.cpus[0]);
        const auto open = [&](const perf_event_attr& attr, const perf::OpenEvent* leader) {
            return kernel_->open(attr, target, leader).map_error([&](const Error& error) {
                return explain_refusal(root_, error);
            });
        };
        std::unique_ptr<perf::OpenEvent> leader;
        if (spec.group_leader) leader = TRY(open(*spec.group_leader, nullptr));
        TRY(open(attr_to_try(spec), leader.get()));
        return {};
    }

    const os::Root& root_;
    const Survey& survey_;
    CpuId cpu_;
    perf::Kernel* kernel_;
    Status refusal_;
    Permission permission_;
};

}  // namespace

Survey take_survey(const os::Root& root, const std::vector<CpuId>& cpus, perf::Kernel* kernel) {
    const CpuId cpu = cpus.empty() ? CpuId{} : cpus.front();
    Survey survey{.cpu = os::read_cpu_model(root)};
    survey.isolated_cpus = os::read_isolated_cpus(root);
    if (kernel != nullptr) survey.permission = probe_permission(*kernel, root, cpu);
    const Prober prober(root, cpu, kernel, survey);
    survey.access[Source::timer] = prober.timer();
    survey.first_touch = prober.first_touch();
    survey.kernel_registers = prober.kernel_registers();

    Result<perf::DramCounters> dram;
    for (const VendorRow& row : kVendorRows) {
        if (row.vendor != survey.cpu.vendor) {
            survey.access[row.source] = fail("it needs {}", row.needs);
            continue;
        }
        survey.native = row.source;
        survey.access[row.source] = prober.access(row);
        dram = row.dram(root, survey.cpu);
        if (row.traffic != nullptr) survey.traffic = row.traffic(root, survey.cpu);
    }
    survey.counters = {
        {Event::cycles, prober.generic_counter(SampleRole::cycles, PERF_COUNT_HW_CPU_CYCLES)},
        {Event::instructions,
         prober.generic_counter(SampleRole::instructions, PERF_COUNT_HW_INSTRUCTIONS)},
        {Event::local_dram, dram.and_then([&](const auto& codes) {
             return prober.counter(SampleRole::local_dram, codes.local);
         })},
        {Event::remote_dram, dram.and_then([&](const auto& codes) {
             return prober.counter(SampleRole::remote_dram, codes.remote);
         })},
    };
    return survey;
}

perf_event_attr attr_to_try(const EventSpec& spec) {
    perf_event_attr attr = spec.attr;
    attr.sample_period = attr.freq != 0 ? 10 : 1 << 20;
    return attr;
}

std::optional<Error> traffic_remedy(const Survey& survey, const os::Topology& topology) {
    if (!survey.traffic.empty() || survey.cpu.vendor != os::Vendor::amd || topology.virtualized)
        return std::nullopt;
    return Error{"the kernel offers no amd_umc or amd_df PMU; try: modprobe amd_uncore"};
}

std::vector<Notice> limits_of(const os::Root& root, const Survey& survey) {
    std::vector<Notice> limits;
    if (!survey.permission) return limits;
    if (survey.permission->shortfall) limits.push_back(*survey.permission->shortfall);
    if (const auto text = pid_namespace_notice(root)) limits.push_back(*text);
    if (const auto text = hidden_processes_notice(root)) limits.push_back(*text);
    if (!can_recover_addresses(native_architecture())) {
        limits.push_back({NoticeKind::no_decoder});
    }
    return limits;
}

std::vector<CpuId> cpus_of(const os::Topology& topology) {
    std::vector<CpuId> cpus;
    for (const os::Node& node : topology.nodes) {
        cpus.insert(cpus.end(), node.cpus.begin(), node.cpus.end());
    }
    std::ranges::sort(cpus);
    return cpus;
}

}  // namespace numatop::live
