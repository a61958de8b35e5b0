#include "profile/source/live/sampler.h"

#include <fcntl.h>

#include <bit>

#include "common/base/text.h"

namespace numatop::live {
namespace {

constexpr size_t kTrackingRingBytes = 128 << 10;
// Each thread that a target starts copies an event for each CPU, at about 1.5 µs each.
constexpr size_t kMostCpusByThread = 256, kMostEventsByThread = 32768;

// A ring had best not wake the reader before that comes anyway. With stacks it must, and then holds
// what comes while the reader waits for a CPU. Large machines sample each CPU less often.
size_t sampling_ring_bytes(const EventSpecs& specs, double rate, size_t cpus) {
    constexpr size_t kKiB = 1 << 10, kMiB = 1 << 20;
    const auto fit = [&](double seconds, size_t least, size_t most, size_t all_rings) {
        const auto wanted = static_cast<size_t>(ring_bytes_per_hertz(specs) * rate * seconds);
        const size_t affordable = std::clamp(all_rings / cpus, least, most);
        return std::clamp(std::bit_ceil(wanted), least, std::bit_floor(affordable));
    };
    const bool has_stacks = std::ranges::any_of(
        specs, [](const EventSpec& spec) { return spec.attr.sample_stack_user != 0; });
    return has_stacks ? fit(0.06, 512 * kKiB, 8 * kMiB, 128 * kMiB)
                      : fit(0.6, 128 * kKiB, 4 * kMiB, 64 * kMiB);
}

size_t queue_bytes_for(size_t cpus) {
    return (size_t{64} << 20) + cpus * (size_t{256} << 10);
}

}  // namespace

Sampler::Sampler(perf::Kernel& kernel, const SamplingOptions& options, const Survey& survey,
                 std::vector<CpuId> cpus, const std::string& cgroup_directory, const Wakeup& ready)
    : kernel_(kernel),
      root_(options.root),
      permission_(*survey.permission),
      cpus_(std::move(cpus)),
      isolated_(survey.isolated_cpus),
      // To open the first such event, or close the last, the kernel interrupts every CPU.
      may_burst_(isolated_.empty() && !options.fixed_rate_hz &&
                 options.precision != Precision::high),
      highest_frequency_(static_cast<double>(
          root_.read_integer("proc/sys/kernel/perf_event_max_sample_rate").value_or(100'000))),
      targets_(root_, options.pids, cgroup_directory),
      named_targets_(!options.pids.empty()),
      reader_(queue_bytes_for(cpus_.size()), ready, !named_targets_) {
    const bool has_targets = named_targets_ || !cgroup_directory.empty();
    if (!cgroup_directory.empty() && permission_.whole_cpus) {
        cgroup_.reset(::open(cgroup_directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        filter_by_pid_ = !cgroup_ || !kernel_filters_cgroup(options, survey);
        if (filter_by_pid_) cgroup_.reset();
    }
    // The events of a thread or a cgroup interrupt nobody else.
    if (isolated_.empty() || cgroup_ || (has_targets && !permission_.whole_cpus)) return;
    spared_ = isolated_;
    if (!has_targets) return;
    targets_.list_processes();
    targets_.remove_cpus_in_use(spared_);
}

// The kernel knows only the hierarchy that has its perf_event controller. Before Linux 6.2 it takes
// IBS for a PMU of the whole socket, which cannot follow a cgroup.
bool Sampler::kernel_filters_cgroup(const SamplingOptions& options, const Survey& survey) const {
    const perf::Target target{.cpu = cpus_.front(), .cgroup_fd = cgroup_.get()};
    if (!kernel_.open(tracking_spec(permission_).attr, target, nullptr)) return false;
    const Result<EventSpecs>& ibs = survey.access.at(Source::ibs);
    if (!ibs || options.source == SourceChoice::timer) return true;
    return kernel_.open(attr_to_try(ibs->front()), target, nullptr).has_value();
}

Result<std::unique_ptr<Sampler>> Sampler::open(perf::Kernel& kernel, const SamplingOptions& options,
                                               const Survey& survey, const std::vector<CpuId>& cpus,
                                               const std::string& cgroup_directory,
                                               const Wakeup& ready) {
    if (cpus.empty()) return fail("sysfs lists no online CPU");
    std::unique_ptr<Sampler> sampler(
        new Sampler(kernel, options, survey, cpus, cgroup_directory, ready));
    TRY(sampler->open_tracking());
    return sampler;
}

Status Sampler::open_tracking() {
    const bool by_thread = permission_.whole_cpus && named_targets_;
    const Tracks tracks = by_thread ? Tracks::tasks : Tracks::both;
    tracking_ = TRY(open_set({tracking_spec(permission_, tracks)}, kTrackingRingBytes, 0, tracks));
    if (cgroup_) {
        EventSpec spec{.attr = software_attr(PERF_COUNT_SW_DUMMY, permission_)};
        spec.attr.ksymbol = 1;
        kernel_code_ = EventSet::open(kernel_, reader_,
                                      {{spec}, permission_, -1, kTrackingRingBytes / 2}, cpus_)
                           .value_or(nullptr);
    }
    if (!by_thread) return {};
    mappings_ = open_set({tracking_spec(permission_, Tracks::mappings)}, kTrackingRingBytes, 0,
                         Tracks::mappings)
                    .value_or(nullptr);
    // A thread that starts meanwhile may or may not have inherited them.
    const std::vector<ThreadId> threads = targets_.named_threads();
    const auto follows = [&](ThreadId thread) {
        const Status added = mappings_->add_thread(thread);
        return added || added.error().code == ESRCH;
    };
    if (!mappings_ || cpus_.size() > kMostCpusByThread ||
        threads.size() * cpus_.size() > kMostEventsByThread ||
        !std::ranges::all_of(threads, follows) ||
        !std::ranges::includes(threads, targets_.named_threads())) {
        track_all_mappings();
        is_blind_ = false;  // nothing has been read yet
    }
    return {};
}

void Sampler::track_all_mappings() {
    maps_every_cpu_ = true;
    mappings_ = open_set({tracking_spec(permission_, Tracks::mappings)}, kTrackingRingBytes, 0,
                         Tracks::mappings)
                    .value_or(nullptr);
    is_blind_ = true;
}

std::vector<EventSet*> Sampler::sets() const {
    std::vector<EventSet*> sets{tracking_.get(), mappings_.get(), kernel_code_.get(),
                                sampling_.get()};
    std::erase(sets, nullptr);
    return sets;
}

Result<std::unique_ptr<EventSet>> Sampler::open_set(EventSpecs specs, size_t ring_bytes,
                                                    double rate, Tracks tracks) {
    Permission permission = permission_;
    permission.whole_cpus &= tracks != Tracks::mappings || maps_every_cpu_;
    std::vector<CpuId> cpus;
    std::ranges::set_difference(cpus_, tracks == Tracks::nothing ? spared_ : std::vector<CpuId>{},
                                std::back_inserter(cpus));
    const bool may_burst =
        may_burst_ && std::ranges::count(specs, SampleRole::page_fault, &EventSpec::role) > 0;
    return EventSet::open(kernel_, reader_,
                          {std::move(specs), permission, cgroup_.get(), ring_bytes, rate,
                           highest_frequency_, tracks, may_burst},
                          cpus)
        .map_error([&](const Error& error) { return explain_refusal(root_, error); });
}

Status Sampler::sample(EventSpecs specs, double rate, double highest_rate) {
    sampling_.reset();  // its locked memory may be needed
    // Inherited events keep their period, so they start at the highest rate and are thinned.
    opened_rate_ = permission_.whole_cpus ? rate : highest_rate;
    const size_t ring_bytes = sampling_ring_bytes(specs, highest_rate, cpus_.size());
    sampling_ = TRY(open_set(std::move(specs), ring_bytes, opened_rate_));
    set_rate(rate);
    if (!permission_.whole_cpus) {
        add_threads({sampling_.get()}, {targets_.threads().begin(), targets_.threads().end()});
    }
    if (!std::exchange(has_sampled_, true)) follow_threads();
    if (thread_refusal_ && named_targets_ && refused_threads_.size() == targets_.threads().size()) {
        return Failure(*thread_refusal_);
    }
    return {};
}

void Sampler::set_rate(double rate) {
    rate_ = rate;
    if (!permission_.whole_cpus) reader_.keep_share(rate / opened_rate_);
}

Time Sampler::deliver(const SampleUse& use_sample, const RecordUse& use_record) {
    if (sampling_) sampling_->tend(rate_, delivered_);
    has_burst_ |= sampling_ && sampling_->is_in_bursts();
    RingReader::Taken taken = reader_.take();
    if (!maps_every_cpu_ && mappings_ && reader_.has_lost_a_thread()) track_all_mappings();
    if (std::exchange(is_blind_, false) || taken.lacks_records) {
        use_record(perf::Lost{.time = monotonic_now(), .of_mappings = true});
    }
    for (RecordBatch& batch : taken.batches) {
        batch.for_each_in_time_order([&](QueuedRecord& queued) {
            if (!admits(queued.record)) return;
            // A record takes its time before it is written, and so may just miss its batch.
            std::visit(
                [&](auto& fields) { latest_ = fields.time = std::max(fields.time, latest_); },
                queued.record);
            if (const auto* sample = std::get_if<perf::Sample>(&queued.record)) {
                use_sample(*sample, queued.stream->role,
                           queued.stream->take_weight(*sample) * queued.thinning);
            } else {
                use_record(queued.record);
            }
        });
    }
    reader_.give_back(std::move(taken.batches));
    for (EventSet* set : sets()) {
        const uint64_t lost = set->take_untold_losses();
        if (lost > 0) use_record(perf::Lost{latest_, lost});
    }
    // Programs such as taskset choose their CPUs before exec.
    if (std::exchange(target_called_exec_, false)) look_around();
    return delivered_ = taken.until;
}

bool Sampler::admits(const perf::Record& record) {
    const bool may_need_more_cpus = named_targets_ && spares_cpus();
    if (permission_.whole_cpus && !filter_by_pid_ && !may_need_more_cpus) return true;
    targets_.note(record);
    if (const auto* comm = std::get_if<perf::Comm>(&record);
        comm != nullptr && may_need_more_cpus) {
        target_called_exec_ |= comm->exec && targets_.is_in_family(comm->pid);
    }
    return !filter_by_pid_ || std::visit(
                                  [&](const auto& fields) {
                                      if constexpr (requires { fields.pid; })
                                          return targets_.includes(fields.pid);
                                      return true;
                                  },
                                  record);
}

void Sampler::look_around() {
    if (!sampling_) return;
    follow_cpus();
    follow_threads();
}

void Sampler::follow_cpus() {
    const auto online =
        parse_id_list<CpuId>(root_.read_line("sys/devices/system/cpu/online").value_or("?"));
    if (!online || online->empty()) return;
    // A thread's events outlive a CPU's absence.
    std::vector<CpuId> gone;
    if (permission_.whole_cpus) {
        gone = tracking_->find_dead_cpus(isolated_);
        std::ranges::set_difference(cpus_, *online, std::back_inserter(gone));
    }
    const bool has_new_cpu = !std::ranges::includes(std::exchange(cpus_, *online), *online);
    if (has_new_cpu && mappings_ && !maps_every_cpu_) track_all_mappings();
    if (named_targets_ || filter_by_pid_) targets_.remove_cpus_in_use(spared_);
    cpu_refusal_.reset();
    for (EventSet* set : sets()) {
        if (set == mappings_.get() && !maps_every_cpu_) continue;
        for (const CpuId cpu : gone) set->remove_cpu(cpu);
        for (const CpuId cpu : cpus_) {
            const bool is_spared =
                set == sampling_.get() && std::ranges::binary_search(spared_, cpu);
            if (set->has_cpu(cpu) || is_spared) continue;
            const Status added = set->add_cpu(cpu, targets_.threads());
            if (!added && added.error().code != ENODEV)
                cpu_refusal_ = explain_refusal(root_, added.error());
        }
    }
}

void Sampler::follow_threads() {
    if (permission_.whole_cpus && !filter_by_pid_) return;
    targets_.list_processes();
    if (filter_by_pid_) return;
    const std::vector<ThreadId> newcomers = targets_.take_newcomers();
    if (newcomers.empty()) return;
    tracking_->close_ended();
    sampling_->close_ended();
    add_threads({tracking_.get(), sampling_.get()}, newcomers);
}

void Sampler::add_threads(std::initializer_list<EventSet*> sets,
                          const std::vector<ThreadId>& threads) {
    bool out_of_descriptors = false;
    for (const ThreadId thread : threads) {
        if (out_of_descriptors) refused_threads_.insert(thread);
        for (EventSet* set : sets) {
            if (refused_threads_.contains(thread)) break;
            Status added = set->add_thread(thread);
            if (added || added.error().code == ESRCH) continue;
            refused_threads_.insert(thread);
            out_of_descriptors = added.error().code == EMFILE;
            if (added.error().code == EACCES) {
                added.error().message = fmt::format("thread {} is not yours to trace", raw(thread));
            }
            thread_refusal_ = explain_refusal(root_, added.error());
        }
    }
}

std::vector<Notice> Sampler::gap_notices() const {
    std::vector<Notice> notices;
    if (cpu_refusal_) {
        notices.push_back(notice(NoticeKind::cpu_not_sampled, cpu_refusal_->message));
    } else if (thread_refusal_) {
        notices.push_back(notice(NoticeKind::threads_not_sampled, refused_threads_.size(),
                                 thread_refusal_->message));
    }
    if (spares_cpus() && !named_targets_ && !filter_by_pid_)
        notices.push_back(notice(NoticeKind::isolated_cpus, format_id_list(spared_)));
    if (has_burst_) notices.push_back({NoticeKind::faults_in_bursts});
    return notices;
}

}  // namespace numatop::live
