#include "profile/source/perf_data_events.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <ranges>

#include "profile/source/interpret.h"

namespace numatop {
namespace {

// In the order in which they are chosen as the main event.
enum class EventKind : uint8_t { memory, clock, cycles, other, instructions, fault, auxiliary };

bool has_fields(const perf_event_attr& attr, uint64_t fields) {
    return (attr.sample_type & fields) != 0;
}

// Without them, samples do not add up to a count.
bool has_periods(const perf_event_attr& attr) {
    return attr.freq == 0 || has_fields(attr, PERF_SAMPLE_PERIOD);
}

// A hybrid CPU has one event for each kind of core, told apart by the upper half.
uint64_t generic_config(const perf_event_attr& attr) {
    return attr.type == PERF_TYPE_HARDWARE ? attr.config & PERF_HW_EVENT_MASK : attr.config;
}

bool is_ibs_op(const perf::FileDescription& file, size_t event) {
    return file.pmu_of(event) == "ibs_op" || file.name_of(event).starts_with("ibs_op");
}

// `perf inject --itrace` gives each SPE record to several events, all with the type and config of
// cycles. That of "memory" has every load and store once, and comes last. A pipe names none.
bool is_from_spe(const perf::FileDescription& file, size_t event) {
    constexpr std::string_view kNames[] = {"memory",      "l1d-miss", "l1d-access", "llc-miss",
                                           "llc-access",  "tlb-miss", "tlb-access", "remote-access",
                                           "branch-miss", "branch"};
    const perf_event_attr& attr = file.events()[event].attr;
    if (attr.type != PERF_TYPE_HARDWARE || attr.config != 0 ||
        !has_fields(attr, PERF_SAMPLE_DATA_SRC))
        return false;
    const std::string_view name = file.name_of(event);
    if (!name.empty()) return std::ranges::count(kNames, name) > 0;
    return std::ranges::any_of(std::views::iota(size_t{0}, event), [&](size_t earlier) {
        return file.pmu_of(earlier).starts_with("arm_spe");
    });
}

bool is_spe_memory(const perf::FileDescription& file, size_t event) {
    if (!file.name_of(event).empty()) return file.name_of(event) == "memory";
    return event + 1 == file.events().size() || !is_from_spe(file, event + 1);
}

EventKind kind_of_software_event(const perf_event_attr& attr) {
    switch (attr.config) {
    case PERF_COUNT_SW_CPU_CLOCK:
    case PERF_COUNT_SW_TASK_CLOCK: return EventKind::clock;
    case PERF_COUNT_SW_PAGE_FAULTS:
    case PERF_COUNT_SW_PAGE_FAULTS_MIN: return EventKind::fault;
    case PERF_COUNT_SW_DUMMY:
    case PERF_COUNT_SW_BPF_OUTPUT: return EventKind::auxiliary;
    default: return EventKind::other;
    }
}

EventKind kind_of_event(const perf::FileDescription& file, size_t event) {
    constexpr uint64_t kIntelLoadsAux = 0x8203;
    const perf_event_attr& attr = file.events()[event].attr;
    const std::string_view pmu = file.pmu_of(event);
    const bool writes_a_trace =
        pmu == "intel_pt" || pmu == "intel_bts" || pmu == "cs_etm" || pmu.starts_with("arm_spe");
    if (is_from_spe(file, event))
        return is_spe_memory(file, event) ? EventKind::memory : EventKind::auxiliary;
    if (attr.sample_period == 0 || writes_a_trace) return EventKind::auxiliary;
    if (attr.type == PERF_TYPE_SOFTWARE) return kind_of_software_event(attr);
    if (attr.type == PERF_TYPE_HARDWARE) {
        if (generic_config(attr) == PERF_COUNT_HW_CPU_CYCLES) return EventKind::cycles;
        if (generic_config(attr) == PERF_COUNT_HW_INSTRUCTIONS) return EventKind::instructions;
    }
    // `perf record -d` asks every event for a data source, but few fill it in.
    const bool is_raw = attr.type == PERF_TYPE_RAW || attr.type >= PERF_TYPE_MAX;
    if (!is_raw || !has_fields(attr, PERF_SAMPLE_DATA_SRC)) return EventKind::other;
    if (attr.config == kIntelLoadsAux) return EventKind::auxiliary;
    const std::string name = absl::AsciiStrToLower(std::string(file.name_of(event)));
    const bool describes_accesses =
        is_ibs_op(file, event) || name.find("mem-loads") != std::string::npos ||
        name.find("mem-stores") != std::string::npos ||
        (attr.precise_ip > 0 && has_fields(attr, PERF_SAMPLE_WEIGHT_TYPE));
    return describes_accesses ? EventKind::memory : EventKind::other;
}

class EventPlanner {
public:
    explicit EventPlanner(const perf::FileDescription& file) : file_(file) {
        for (size_t event = 0; event < file.events().size(); ++event) {
            kinds_.push_back(kind_of_event(file, event));
        }
        main_ = std::ranges::min_element(kinds_) - kinds_.begin();
    }

    FileEventPlan plan() {
        for (size_t event = 0; event < kinds_.size(); ++event) {
            const perf_event_attr& attr = attr_of(event);
            FileEventUse use{.role = role_of(event), .source = source_of(event)};
            if (use.role == SampleRole::generic) use.counts_as = counter_role_of(event);
            if (attr.freq == 0) {
                use.default_period = static_cast<double>(attr.sample_period);
            } else if (kinds_[event] == EventKind::clock) {
                use.default_period = 1e9 / static_cast<double>(attr.sample_freq);
            }
            plan_.uses.push_back(use);
            note_role(event, use);
        }
        if (!kinds_.empty()) describe_main_event();
        return std::move(plan_);
    }

private:
    const perf_event_attr& attr_of(size_t event) const { return file_.events()[event].attr; }

    // Two events of one kind would count the same thing twice, unless they are the same event on
    // different cores.
    bool is_like_first_of_kind(size_t event) const {
        const size_t first = std::ranges::find(kinds_, kinds_[event]) - kinds_.begin();
        const perf_event_attr &left = attr_of(first), &right = attr_of(event);
        if (left.type != right.type || generic_config(left) != generic_config(right)) return false;
        const bool other_modes =
            left.exclude_user != right.exclude_user && left.exclude_kernel != right.exclude_kernel;
        return event == first || left.config != right.config || other_modes;
    }

    SampleRole role_of(size_t event) const {
        const EventKind kind = kinds_[event];
        if (kind == EventKind::memory) return SampleRole::memory;
        // SPE's samples of instructions are the same records once more, and no count.
        if (source_of(main_) == Source::spe && kind == EventKind::instructions &&
            attr_of(event).freq == 0 && has_fields(attr_of(event), PERF_SAMPLE_DATA_SRC)) {
            return SampleRole::ignored;
        }
        if (kind == EventKind::auxiliary || !is_like_first_of_kind(event)) {
            return SampleRole::ignored;
        }
        if (kind == kinds_[main_]) {
            return kind == EventKind::clock ? SampleRole::timer : SampleRole::generic;
        }
        const perf_event_attr& attr = attr_of(event);
        if (kind == EventKind::clock) return SampleRole::clock;
        const bool places_pages = kind == EventKind::fault && has_fields(attr, PERF_SAMPLE_ADDR);
        if (places_pages && has_periods(attr)) return SampleRole::page_fault;
        return counter_role_of(event).value_or(SampleRole::ignored);
    }

    std::optional<SampleRole> counter_role_of(size_t event) const {
        if (!has_periods(attr_of(event))) return std::nullopt;
        if (kinds_[event] == EventKind::cycles) return SampleRole::cycles;
        if (kinds_[event] == EventKind::instructions) return SampleRole::instructions;
        return std::nullopt;
    }

    Source source_of(size_t event) const {
        if (kinds_[event] == EventKind::clock) return Source::timer;
        if (kinds_[event] != EventKind::memory) return Source::events;
        if (is_from_spe(file_, event)) return Source::spe;
        // On AMD the kernel hands every precise event to IBS.
        if (is_ibs_op(file_, event) || os::vendor_named(file_.cpu_id()) == os::Vendor::amd)
            return Source::ibs;
        const std::string_view machine = file_.architecture();
        if (machine.starts_with("ppc")) return Source::power;
        const bool may_be_x86 = machine.empty() || machine == "x86_64" || machine.ends_with("86");
        return may_be_x86 ? Source::pebs : Source::other;
    }

    void note_role(size_t event, const FileEventUse& use) {
        Measurement& measurement = plan_.measurement;
        const auto count = [&](Event counter) {
            if (!measurement.counts(counter)) measurement.counters.push_back(counter);
        };
        const SampleRole counter = use.counts_as.value_or(use.role);
        if (counter == SampleRole::cycles) count(Event::cycles);
        if (counter == SampleRole::instructions) count(Event::instructions);
        measurement.has_cpu_time |= use.role == SampleRole::timer || use.role == SampleRole::clock;
        measurement.has_first_touch |= use.role == SampleRole::page_fault;
        if (use.role == SampleRole::memory) {
            measurement.has_latency |= has_fields(attr_of(event), PERF_SAMPLE_WEIGHT_TYPE);
            has_stores_ |= file_.name_of(event).find("store") != std::string_view::npos;
        }
        if (use.role == SampleRole::ignored && kinds_[event] != EventKind::auxiliary) ++unused_;
    }

    void describe_main_event() {
        Measurement& measurement = plan_.measurement;
        const perf_event_attr& attr = attr_of(main_);
        if (attr.freq != 0) measurement.rate_hz = attr.sample_freq;
        measurement.source = plan_.uses[main_].source;
        measurement.basis = has_stores_ ? Basis::sampled_ops : traits_of(measurement.source).basis;
        if (kinds_[main_] == EventKind::clock)
            measurement.rate_hz = 1e9 / plan_.uses[main_].default_period;
        if (kinds_[main_] == EventKind::memory) measurement.cpu_hz = file_.nominal_hz();
        const std::string_view name = file_.name_of(main_);
        if (unused_ > 0) {
            measurement.notices.push_back(
                notice(NoticeKind::events_left_out, name.empty() ? "one event" : name, unused_));
        } else if (measurement.source == Source::events && !name.empty()) {
            measurement.notices.push_back(notice(NoticeKind::main_event, name));
        }
        note_missing_fields(attr);
    }

    void note_missing_fields(const perf_event_attr& attr) {
        std::vector<Notice>& notices = plan_.measurement.notices;
        const size_t nodes = file_.topology().nodes.size();
        if (nodes == 0) notices.push_back({NoticeKind::file_lacks_nodes});
        const bool has_addresses = has_fields(
            attr, kinds_[main_] == EventKind::clock ? PERF_SAMPLE_REGS_USER : PERF_SAMPLE_ADDR);
        if (nodes == 1 && !has_addresses) notices.push_back({NoticeKind::file_lacks_addresses});
        if (nodes < 2) return;
        if (!has_fields(attr, PERF_SAMPLE_CPU)) notices.push_back({NoticeKind::file_lacks_cpus});
        if (!has_fields(attr, PERF_SAMPLE_PHYS_ADDR) || !file_.has_memory_blocks()) {
            notices.push_back({NoticeKind::file_lacks_page_nodes});
        }
    }

    const perf::FileDescription& file_;
    std::vector<EventKind> kinds_;
    size_t main_ = 0, unused_ = 0;
    bool has_stores_ = false;
    FileEventPlan plan_{.measurement = {.source = Source::events, .basis = Basis::samples}};
};

}  // namespace

FileEventPlan plan_file_events(const perf::FileDescription& file) {
    return EventPlanner(file).plan();
}

}  // namespace numatop
