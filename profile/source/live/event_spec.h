#pragma once

#include <optional>
#include <vector>

#include "common/perf/pmu.h"
#include "profile/source/live/permission.h"
#include "profile/source/record_source.h"

namespace numatop::live {

// An event to open on each CPU. Its period or frequency is filled in then, from the rate in use.
struct EventSpec {
    SampleRole role = SampleRole::ignored;
    perf_event_attr attr{};
    std::optional<perf_event_attr> group_leader;
    std::vector<CpuId> cpus;  // empty for every CPU
    double rate_factor = 1;   // its samples for each one of the access event
    // Of a hardware event, as in perf::AccessEvent. It is 0 for any other.
    double usual_per_second = 0;
    uint64_t period_step = 1;

    bool is_timer() const { return role == SampleRole::timer || role == SampleRole::clock; }
    bool runs_on(CpuId cpu) const { return cpus.empty() || std::ranges::count(cpus, cpu) > 0; }
};
using EventSpecs = std::vector<EventSpec>;

// What every event has in common, so that all can share rings and one clock. It starts disabled.
perf_event_attr event_attr(const perf::EventCode& code, const Permission& permission);
perf_event_attr software_attr(perf_sw_ids event, const Permission& permission);

// What the records of a ring tell, beside samples.
enum class Tracks : uint8_t {
    nothing,
    tasks,     // forks, exits and names
    mappings,  // of some threads; the kernel adds their forks and exits
    both,
};
EventSpec tracking_spec(const Permission& permission, Tracks tracks = Tracks::both);

// An event of the PMU, whose samples state their period.
EventSpec hardware_spec(SampleRole role, const perf::EventCode& code, double usual_per_second,
                        const Permission& permission);
// With the program counter in a chain of one frame, and not in its own field.
EventSpec without_ip(EventSpec spec);

// `role` is timer or clock.
EventSpec timer_spec(SampleRole role, const Permission& permission);

EventSpec page_fault_spec(const Permission& permission, bool has_isolated_cpus);

// Adds what the unwinder needs.
EventSpec with_stacks(EventSpec spec);
// With those of the kernel's registers that place its copies, where the kernel is sampled.
EventSpec with_kernel_registers(EventSpec spec);

// An IBS sample with the interrupted program counter in its registers, which is the one that goes
// with its stack. The kernel's own chain starts there. The result points into `registers`.
perf::Sample at_interrupt(perf::Sample sample, std::vector<uint64_t>& registers);

// The sample's stack, without what lies at `limit` or above. A limit of 0 leaves nothing.
Bytes stack_below(const perf::Sample& sample, VirtualAddress limit);

// The room that a second of these events takes in the ring of a busy CPU, at one hertz.
double ring_bytes_per_hertz(const EventSpecs& specs);

sym::Architecture native_architecture();

}  // namespace numatop::live
