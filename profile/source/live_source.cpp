#include "profile/source/live_source.h"

#include "common/base/cpu_time.h"
#include "common/os/cgroup_directory.h"
#include "common/os/direct_map.h"
#include "common/os/memory_blocks.h"
#include "profile/snapshot/enum_names.h"
#include "profile/source/interpret.h"
#include "profile/source/live/sampler.h"
#include "profile/source/live/sampling_rate.h"
#include "profile/source/live/survey.h"
#include "profile/source/live/traffic_meter.h"
#include "profile/source/live/vector_length.h"
#include "profile/timer/calibration/calibration.h"

namespace numatop {
namespace {

constexpr Time kReviewInterval = std::chrono::seconds(1);
constexpr Time kMembersMaxAge = std::chrono::milliseconds(200);
// CPU time in which an event that works would have given hundreds of samples.
constexpr double kSilentSeconds = 0.5;
// Where the PMU does interrupt, the work may just have stayed in its caches so far.
constexpr double kSilentSecondsOfCachedWork = 10;

std::optional<Source> source_named_by(SourceChoice choice) {
    switch (choice) {
    case SourceChoice::pebs: return Source::pebs;
    case SourceChoice::ibs: return Source::ibs;
    case SourceChoice::timer: return Source::timer;
    default: return std::nullopt;
    }
}

Error why_no_addresses(Source source) {
    return {fmt::format("its samples have no data addresses, as happens {}",
                        source == Source::ibs ? "before Linux 6.1" : "in virtual machines")};
}

// Chooses the events, says what their samples mean, and keeps their cost within the budget.
class MachineSource final : public LiveSource {
public:
    MachineSource(const SamplingOptions& options, std::string cgroup, const os::Topology& topology,
                  perf::Kernel& kernel)
        : options_(options),
          cgroup_(std::move(cgroup)),
          cpus_(live::cpus_of(topology)),
          survey_(live::take_survey(options.root, cpus_, &kernel)),
          governor_(options.precision, cpus_.size(), takes_stacks_, topology.virtualized),
          pace_(topology.nodes.size() > 1, monotonic_now()) {}

    Status start(const os::Topology& topology, perf::Kernel& kernel) {
        const std::optional<Source> named = source_named_by(options_.source);
        if (named && !survey_.access.at(*named)) return Failure(survey_.access.at(*named).error());
        TRY(survey_.permission);
        calibrate(kernel);
        sampler_ = TRY(live::Sampler::open(kernel, options_, survey_, cpus_, cgroup_, ready_));
        sampler_->set_delay(pace_.delay());
        TRY(named ? use(*named) : use_best());
        if (topology.nodes.size() > 1) find_physical_memory(topology);
        if (const auto remedy = live::traffic_remedy(survey_, topology)) {
            note(NoticeKind::no_bandwidth, remedy->message);
        } else if (auto meter = live::TrafficMeter::open(kernel, survey_.traffic, topology)) {
            traffic_ = *std::move(meter);
        } else if (survey_.permission->whole_cpus) {
            note(NoticeKind::no_bandwidth,
                 live::explain_refusal(options_.root, meter.error()).message);
        }
        note_limits();
        window_start_ = monotonic_now();
        window_cpu_ = own_cpu_time();
        return {};
    }

    void give_up(const Error& error) {
        sampler_.reset();
        source_ = Source::none;
        notices_.clear();
        note(NoticeKind::not_sampling, error.message);
    }

    Measurement measurement() const override {
        Measurement measurement{
            .source = source_, .basis = traits_of(source_).basis, .notices = notices_};
        if (source_ == Source::none) return measurement;
        measurement.rate_hz = rate();
        measurement.cpu_hz = survey_.cpu.nominal_hz;
        // Samples of user mode alone would understate it.
        measurement.has_cpu_time = survey_.permission->kernel_mode;
        measurement.has_latency = traits_of(source_).describes_accesses;
        measurement.has_wait = skid_.has_value();
        measurement.has_first_touch = options_.collection.first_touch && survey_.first_touch;
        for (const auto& [counter, specs] : survey_.counters) {
            if (specs) measurement.counters.push_back(counter);
        }
        std::ranges::move(sampler_->gap_notices(), std::back_inserter(measurement.notices));
        return measurement;
    }

    sym::Architecture architecture() const override { return live::native_architecture(); }
    const Wakeup& ready() const override { return ready_; }
    std::vector<Traffic> take_traffic() override { return traffic_.take(); }
    std::optional<Skid> skid() const override { return skid_; }

    NodeId node_of_kernel_address(VirtualAddress address) const override {
        const auto physical = direct_map_.physical_address_of(address);
        return physical ? blocks_.node_of(*physical) : kNoNode;
    }

    void flush() override {
        if (sampler_) sampler_->flush();
    }

    void note_young_memory(const YoungMemory& young) override {
        const std::optional<Time> before = pace_.delay();
        pace_.observe(young, monotonic_now());
        if (!sampler_ || pace_.delay() == before) return;
        sampler_->set_delay(pace_.delay());
        if (before == Time{} || pace_.delay() == Time{}) reopen(source_);
    }

    void collect_chains(bool wanted) override {
        if (!sampler_ || std::exchange(takes_stacks_, wanted) == wanted) return;
        governor_.expect_chains(wanted);
        reopen(source_);
    }

    void limit_stacks(StackLimits limits) override {
        if (sampler_) sampler_->limit_stacks(std::move(limits));
    }

    bool sees_every_process() const override {
        return sampler_ && survey_.permission->whole_cpus && options_.cgroup.empty() &&
               !sampler_->spares_cpus();
    }

    bool is_in_cgroup(ProcessId pid) override {
        // It is asked of every process in turn.
        if (monotonic_now() - members_listed_ > kMembersMaxAge) {
            const std::vector<ProcessId> pids = os::processes_in_cgroup(cgroup_);
            members_ = {pids.begin(), pids.end()};
            members_listed_ = monotonic_now();
        }
        return members_.contains(pid);
    }

    Result<Progress> deliver(RecordSink& sink) override {
        if (!sampler_) return Progress{.until = monotonic_now()};
        const Time until = sampler_->deliver(
            [&](const perf::Sample& sample, SampleRole role, double weight) {
                const SampleMeaning meaning = meaning_of(sample, role, weight);
                if (role == SampleRole::memory && survey_.native == Source::ibs) {
                    return sink.on_sample(live::at_interrupt(sample, registers_), meaning);
                }
                if (vector_length_.is_known())
                    return sink.on_sample(vector_length_.added_to(sample), meaning);
                sink.on_sample(sample, meaning);
            },
            [&](const perf::Record& record) { sink.on_record(record); });
        if (monotonic_now() - window_start_ >= kReviewInterval) review();
        if (sampler_) replace_silent_events();
        return Progress{.until = until};
    }

private:
    double rate() const {
        return std::min(options_.fixed_rate_hz.value_or(governor_.rate()),
                        sampler_->highest_frequency());
    }

    void note(NoticeKind kind, const auto&... values) {
        notices_.push_back(notice(kind, values...));
    }

    void calibrate(perf::Kernel& kernel) {
        const Result<Skid> skid = find_skid(kernel);
        if (skid) {
            skid_ = *skid;
        } else {
            notices_.push_back(notice(NoticeKind::no_wait, skid.error().message));
        }
    }

    void find_physical_memory(const os::Topology& topology) {
        if (!survey_.permission->kernel_mode) return;
        blocks_ = os::MemoryBlocks(options_.root, topology);
        auto map =
            survey_.kernel_registers.and_then([&] { return os::DirectMap::read(options_.root); });
        if (map) {
            direct_map_ = *std::move(map);
        } else {
            notices_.push_back(notice(NoticeKind::no_kernel_copies, map.error().message));
        }
    }

    void note_timer_instead(const Error& why) {
        note(NoticeKind::timer_stands_in, traits_of(survey_.native).title, why.message);
    }

    void note_limits() {
        // A small screen shows only the first notice.
        const std::vector<Notice> limits = live::limits_of(options_.root, survey_);
        notices_.insert(notices_.begin(), limits.begin(), limits.end());
        if (options_.collection.first_touch && !survey_.first_touch) {
            note(NoticeKind::no_first_touch, survey_.first_touch.error().message);
        }
        if (options_.fixed_rate_hz > rate()) note(NoticeKind::rate_limited, rate());
    }

    Status use_best() {
        if (survey_.native == Source::none) return use(Source::timer);
        const Status hardware = use(survey_.native);
        if (hardware) return {};
        note_timer_instead(hardware.error());
        return use(Source::timer);
    }

    Status use(Source source) {
        live::EventSpecs specs = TRY(survey_.access.at(source));
        for (live::EventSpec& spec : specs) {
            if (survey_.kernel_registers) spec = live::with_kernel_registers(spec);
        }
        const auto add = [&](const Result<live::EventSpecs>& more) {
            if (more) specs.insert(specs.end(), more->begin(), more->end());
        };
        if (options_.collection.first_touch) add(survey_.first_touch);
        for (const auto& [counter, counter_specs] : survey_.counters) add(counter_specs);
        if (takes_stacks_) std::ranges::transform(specs, specs.begin(), live::with_stacks);
        for (live::EventSpec& spec : specs) {
            if (spec.role == SampleRole::timer && pace_.delay() == Time{})
                spec.attr.wakeup_events = 1;
        }
        const double highest = options_.fixed_rate_hz.value_or(governor_.highest_rate());
        TRY(sampler_->sample(std::move(specs), rate(),
                             std::min(highest, sampler_->highest_frequency())));
        source_ = source;
        return {};
    }

    void reopen(Source source) {
        if (const Status opened = use(source); !opened) give_up(opened.error());
    }

    SampleMeaning meaning_of(const perf::Sample& sample, SampleRole role, double weight) {
        SampleMeaning meaning;
        interpret(sample, role, weight, traits_of(survey_.native), survey_.cpu.vendor, meaning);
        if (role == SampleRole::timer || role == SampleRole::clock) {
            window_busy_seconds_ += weight;
            busy_seconds_ += weight;
        }
        heard_cycles_ = heard_cycles_ || role == SampleRole::cycles;
        if (role != SampleRole::memory) return meaning;

        heard_sample_ = true;
        heard_access_ = heard_access_ || sample.data_address;
        if (sample.physical_address)
            meaning.memory_node = blocks_.node_of(*sample.physical_address);
        return meaning;
    }

    void review() {
        const Time now = monotonic_now(), cpu = own_cpu_time();
        governor_.observe({.wall_seconds = seconds(now - std::exchange(window_start_, now)),
                           .own_cpu_seconds = seconds(cpu - std::exchange(window_cpu_, cpu)),
                           .busy_cpu_seconds = std::exchange(window_busy_seconds_, 0)});
        sampler_->set_rate(rate());
        sampler_->look_around();
    }

    // Many hypervisors let an event be opened, and then never interrupt for it.
    void replace_silent_events() {
        if (judged_silence_ || busy_seconds_ < std::max(kSilentSeconds, 100 / rate())) return;
        if (heard_cycles_ && !heard_sample_ && busy_seconds_ < kSilentSecondsOfCachedWork) return;
        judged_silence_ = true;
        const Error silence{"it gave no sample on busy CPUs, as happens in virtual machines"};
        bool changed = false;
        if (survey_.counters.at(Event::cycles) && !heard_cycles_) {
            for (auto& [counter, specs] : survey_.counters) specs = Failure(silence);
            note(NoticeKind::no_counters, silence.message);
            changed = true;
        }
        Source source = source_;
        if (source_ != Source::timer && !heard_access_) {
            const Error why = heard_sample_ ? why_no_addresses(source_) : silence;
            if (options_.source == SourceChoice::automatic) {
                note_timer_instead(why);
                source = Source::timer;
            } else {
                note(NoticeKind::source_is_silent, traits_of(source_).title, why.message);
            }
        }
        if (changed || source != source_) reopen(source);
    }

    SamplingOptions options_;
    bool takes_stacks_ = options_.collection.chains == Chains::all;
    std::string cgroup_;  // its directory
    absl::flat_hash_set<ProcessId> members_;
    Time members_listed_{};
    std::vector<CpuId> cpus_;
    live::Survey survey_;
    live::RateGovernor governor_;
    live::Pace pace_;
    Wakeup ready_;
    std::unique_ptr<live::Sampler> sampler_;  // null where nothing is sampled
    live::TrafficMeter traffic_;
    os::MemoryBlocks blocks_;
    os::DirectMap direct_map_;
    std::optional<Skid> skid_;
    std::vector<uint64_t> registers_;  // of the sample being delivered
    live::VectorLength vector_length_{options_.root};
    Source source_ = Source::none;
    std::vector<Notice> notices_;

    Time window_start_{}, window_cpu_{};
    double window_busy_seconds_ = 0, busy_seconds_ = 0;
    bool heard_sample_ = false, heard_access_ = false;  // of the hardware source
    bool heard_cycles_ = false, judged_silence_ = false;
};

}  // namespace

Result<std::unique_ptr<LiveSource>> open_live_source(const SamplingOptions& options,
                                                     const os::Topology& topology,
                                                     perf::Kernel& kernel) {
    const std::string cgroup =
        options.cgroup.empty() ? "" : TRY(os::find_cgroup_directory(options.root, options.cgroup));
    live::raise_descriptor_limit();
    auto source = std::make_unique<MachineSource>(options, cgroup, topology, kernel);
    if (const Status started = source->start(topology, kernel); !started) {
        if (const auto named = source_named_by(options.source)) {
            return Failure(Error{fmt::format("cannot sample with --source {}: {}", name_of(*named),
                                             started.error().message),
                                 started.error().code});
        }
        source->give_up(started.error());
    }
    return source;
}

}  // namespace numatop
