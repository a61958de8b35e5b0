#include "profile/run/live_run.h"

#include <algorithm>

#include "amd/gpu/agents.h"
#include "common/base/log.h"
#include "common/base/path_name.h"
#include "common/base/text.h"
#include "common/base/wait.h"
#include "common/os/process_status.h"
#include "common/os/scheduling.h"
#include "profile/engine/process_summary.h"
#include "profile/run/advice_facts.h"
#include "profile/snapshot/losses.h"

namespace numatop {
namespace {

using namespace std::chrono_literals;

constexpr Time kFactsMaxAge = 4s;
constexpr Time kFactsInterval = 50ms;
constexpr Time kTimeToShowAllocator = 1s;

// In the unit of a process's start time.
uint64_t ticks_since_boot() {
    timespec now{};
    ::clock_gettime(CLOCK_BOOTTIME, &now);
    const long per_second = ::sysconf(_SC_CLK_TCK);
    return now.tv_sec * per_second + now.tv_nsec / (1'000'000'000 / per_second);
}

// A thread's id stands for its process.
Status resolve_pids(SamplingOptions& options) {
    for (ProcessId& pid : options.pids) {
        const auto status = os::read_process_status(options.root, pid);
        if (!status && status.error().code == ENOENT) {
            return fail("there is no process {}; `ps -e` lists those that you can see", raw(pid));
        }
        if (!status) return Failure(status.error());
        pid = status->thread_group;
    }
    std::ranges::sort(options.pids);
    options.pids.erase(std::ranges::unique(options.pids).begin(), options.pids.end());
    return {};
}

}  // namespace

Result<std::unique_ptr<LiveRun>> LiveRun::open(LiveOptions options, perf::Kernel& kernel) {
    TRY(resolve_pids(options.sampling));
    const os::Topology topology = TRY(os::read_topology(options.sampling.root));
    std::unique_ptr<LiveSource> source = TRY(open_live_source(options.sampling, topology, kernel));
    auto probe = std::make_unique<LiveProbe>(options.sampling.root);
    return std::make_unique<LiveRun>(std::move(options), topology, std::move(source),
                                     std::move(probe));
}

LiveRun::LiveRun(LiveOptions options, const os::Topology& topology,
                 std::unique_ptr<LiveSource> source, std::unique_ptr<ProcessProbe> probe)
    : options_(std::move(options)),
      source_(std::move(source)),
      probe_(std::move(probe)),
      engine_({.probe = probe_.get(),
               .root = options_.sampling.root,
               .pids = options_.sampling.pids,
               .collection = options_.sampling.collection,
               .architecture = source_->architecture(),
               .calibration = {source_->skid(), std::bind_front(&LiveSource::node_of_kernel_address,
                                                                source_.get())}},
              topology),
      machine_(options_.sampling.root, topology),
      scanner_(options_.sampling.root, engine_.processes(), engine_.nodes()),
      details_(options_.sampling.root, engine_.processes()),
      run_start_(monotonic_now()),
      interval_start_(run_start_),
      start_ticks_(ticks_since_boot()) {
    const Measurement measurement = source_->measurement();
    for (const ProcessId pid : options_.sampling.pids) {
        TrackedProcess& process = *engine_.processes().find(pid);
        // Without records we would never hear of its exec.
        process.awaits_exec = options_.awaits_exec && measurement.source != Source::none;
        if (!options_.awaits_exec) engine_.read_maps(process, MapsReader::Need::certain);
    }
    if (options_.sampling.collection.chains == Chains::all) watch_allocations();
    lost_records_ = options_.sampling.collection.idle_processes &&
                    options_.sampling.pids.empty();  // so that all are listed once
    scan_processes();
    schedule(options_.first_interval);
}

bool LiveRun::is_machine_wide() const {
    return options_.sampling.pids.empty() && options_.sampling.cgroup.empty();
}

bool LiveRun::targets_are_gone() {
    return !options_.sampling.pids.empty() && !engine_.processes().any_running();
}

bool LiveRun::is_time_to_end(Time now) const {
    return is_ending_ || (options_.should_stop && options_.should_stop()) ||
           (options_.time_limit && now >= run_start_ + *options_.time_limit);
}

void LiveRun::schedule(Time length) {
    interval_end_ = interval_start_ + length;
    // Rather one longer last interval than a sliver after it.
    if (options_.time_limit && run_start_ + *options_.time_limit < interval_end_ + length / 4) {
        interval_end_ = run_start_ + *options_.time_limit;
    }
}

void LiveRun::shorten_interval(Time length) {
    interval_end_ = std::min(interval_end_, interval_start_ + length);
}

// tcmalloc alone grows by brk, which cannot be watched without slowing every system call. So that
// is only for named processes that have it, and for a COMMAND until it shows that it does not.
void LiveRun::watch_allocations() {
    const os::Root& root = options_.sampling.root;
    if (allocations_ || !root.is_this_machine() || source_->measurement().source == Source::none)
        return;
    const auto cpus =
        parse_id_list<CpuId>(root.read_line("sys/devices/system/cpu/online").value_or(""));
    auto watch = AllocationWatch::open(cpus.value_or(std::vector<CpuId>{}));
    if (!watch) return log_detail("allocation sites are not seen: {}", watch.error().message);
    allocations_ = *std::move(watch);
    const auto has_tcmalloc = [&](ProcessId pid) {
        const TrackedProcess* process = engine_.processes().find(pid);
        return process != nullptr && process->reading &&
               std::ranges::any_of(process->reading->mappings,
                                   [](const os::MemoryMapping& mapping) {
                                       return base_name(mapping.path).starts_with("libtcmalloc");
                                   });
    };
    if (!options_.awaits_exec && std::ranges::none_of(options_.sampling.pids, has_tcmalloc)) return;
    if (const Status watched = allocations_->watch_brk(); !watched)
        log_detail("tcmalloc's allocation sites are not seen: {}", watched.error().message);
}

Status LiveRun::take_records() {
    const Time until = TRY(allocations_ ? allocations_->deliver(*source_, engine_, engine_)
                                        : source_->deliver(engine_))
                           .until;
    engine_.finish_batch(until);
    if (allocations_ && options_.awaits_exec && until > run_start_ + kTimeToShowAllocator &&
        !engine_.has_seen_tcmalloc()) {
        allocations_->stop_watching_brk();
    }
    source_->limit_stacks(engine_.take_stack_limits());
    source_->note_young_memory(engine_.take_young_memory());
    if (const Time now = monotonic_now(); now - facts_read_at_ >= kFactsInterval) {
        facts_read_at_ = now;
        scanner_.read_facts(std::nullopt);
    }
    return {};
}

// Each round brings only what came during the one before, so they shrink fast, unless we are
// starved.
Status LiveRun::catch_up() {
    constexpr int kMostRounds = 5;
    const Time deadline = monotonic_now() + 500ms;
    for (int round = 0; round < kMostRounds; ++round) {
        source_->flush();
        TRY(take_records());
        if (engine_.has_caught_up() || (round > 0 && monotonic_now() > deadline)) break;
    }
    return {};
}

Result<bool> LiveRun::advance(const Wakeup* interruption) {
    os::ask_for_short_slices();
    os::attract_no_pages();
    for (;;) {
        engine_.store().let_go_of_files();
        const Time now = monotonic_now();
        is_ending_ = is_time_to_end(now) || targets_are_gone();
        if (is_ending_ || now >= interval_end_ || engine_.is_full()) return true;

        wait_for_any({&source_->ready(), options_.alarm, interruption},
                     std::min<Time>(interval_end_ - now, 1500ms));
        if (options_.alarm != nullptr) options_.alarm->take();
        if (source_->ready().take()) TRY(take_records());
        if (interruption != nullptr && interruption->take()) return false;
    }
}

bool LiveRun::records_fall_short() const {
    return !source_->measurement().has_cpu_time ||
           (is_machine_wide() && !source_->sees_every_process());
}

void LiveRun::scan_processes() {
    if (!std::exchange(lost_records_, false) && !records_fall_short()) return;
    scanner_.scan([&](ProcessId pid) {
        if (is_machine_wide()) return true;
        if (options_.sampling.pids.empty()) return source_->is_in_cgroup(pid);
        const auto stat = os::read_process_stat(options_.sampling.root, pid);
        return stat && stat->start_ticks >= start_ticks_ &&
               engine_.processes().find(stat->parent) != nullptr;
    });
}

TrackedProcess* LiveRun::focused() {
    TrackedProcess* process = focus_.process ? engine_.processes().find(*focus_.process) : nullptr;
    return process != nullptr && !process->ended_at ? process : nullptr;
}

std::vector<ProcessId> LiveRun::looked_at() {
    std::vector<ProcessId> pids = options_.sampling.pids;
    pids.resize(std::min(pids.size(), ProcessDetails::kMostPlaced));
    if (const TrackedProcess* process = focused()) pids.push_back(process->key.pid);
    return pids;
}

Result<Snapshot> LiveRun::close_interval() {
    std::vector<ProcessId> in_full = looked_at();
    source_->flush();
    TRY(take_records());
    for (const ProcessId pid : in_full) {
        TrackedProcess* process = engine_.processes().find(pid);
        if (process != nullptr && !process->awaits_exec) {
            engine_.read_maps(*process, MapsReader::Need::urgent);
        }
    }
    engine_.prepare_to_close();
    TRY(catch_up());
    const Time end = monotonic_now();
    scan_processes();
    scanner_.read_facts(kFactsMaxAge);
    Machine machine = machine_.read();
    const auto gpu_uses = gpu::read_agent_uses(options_.sampling.root, machine.gpus);
    for (const auto& [pid, uses] : gpu_uses) {
        if (is_machine_wide()) engine_.processes().follow(pid);
        in_full.push_back(pid);
    }

    Snapshot snapshot = engine_.close_interval(
        options_.sampling.collection.idle_processes || !is_machine_wide(), in_full);
    snapshot.start = std::exchange(interval_start_, end);
    snapshot.duration = end - snapshot.start;
    snapshot.unix_start =
        std::chrono::system_clock::now().time_since_epoch() - (monotonic_now() - snapshot.start);
    snapshot.measurement = source_->measurement();
    snapshot.machine = std::move(machine);
    engine_.set_topology(snapshot.machine.topology);
    for (Process& process : snapshot.processes) {
        const auto uses = gpu_uses.find(process.key.pid);
        if (uses != gpu_uses.end() && !process.exited) process.gpus = uses->second;
    }
    TRY(annotate(snapshot));

    const Quality& quality = snapshot.quality;
    log_detail("interval of {:.2f} s: {} samples, {} lost, {} throttled",
               seconds(snapshot.duration), quality.samples, quality.lost, quality.throttled);
    lost_records_ = quality.lost > 0;
    if (lost_records_) log_problem("{} samples or records were lost", quality.lost);
    schedule(options_.interval);
    return snapshot;
}

Status LiveRun::annotate(Snapshot& snapshot) {
    const SamplingOptions& sampling = options_.sampling;
    // Source lines can take seconds to load, which the next interval's pages would not wait for.
    Status taken;
    Time next_turn{};
    const auto keep_up = [&] {
        const Time start = monotonic_now();
        if (!taken || start < next_turn || is_time_to_end(start) || !source_->ready().take())
            return;
        taken = take_records();
        // Half of the time at most, or a busy machine would never see this snapshot finished.
        next_turn = 2 * monotonic_now() - start;
    };
    const std::function<void()> annotators[] = {
        [&] { add_cpu_time(snapshot); },
        [&] { counter_check_.annotate(snapshot); },
        [&] { snapshot.machine.traffic = source_->take_traffic(); },
        [&] {
            if (cache_monitor_) snapshot.machine.cache_use = cache_monitor_->read();
        },
        [&] { details_.add_residency(snapshot, is_machine_wide(), focus_); },
        [&] { add_advice_facts(sampling.root, snapshot); },
        [&] {
            if (sampling.collection.detail != CodeDetail::listings) return;
            details_.add_code_objects(snapshot, sampling.pids, is_ending_);
        },
        [&] { describe_focus(snapshot); },
        [&] { add_code_details(engine_.modules(), sampling.collection.detail, snapshot, keep_up); },
        [&] {
            std::ranges::move(engine_.notices(snapshot.code),
                              std::back_inserter(snapshot.measurement.notices));
        },
    };
    for (const auto& annotator : annotators) {
        annotator();
        keep_up();
    }
    return taken;
}

// From /proc, where the samples do not give it.
void LiveRun::add_cpu_time(Snapshot& snapshot) {
    const bool is_sampled = std::exchange(snapshot.measurement.has_cpu_time, true);
    if (records_fall_short()) {
        scanner_.add_cpu_time(snapshot, !is_sampled);
        if (Process* process = in_focus(snapshot)) scanner_.add_thread_cpu_time(*process);
    }
    withhold_cpu_time_after_losses(snapshot);
}

Process* LiveRun::in_focus(Snapshot& snapshot) {
    const auto process = std::ranges::find(snapshot.processes, focus_.process, &Process::key);
    return focused() != nullptr && process != snapshot.processes.end() ? &*process : nullptr;
}

void LiveRun::describe_focus(Snapshot& snapshot) {
    add_code_details(engine_.modules(), focus_, snapshot);
    Process* process = in_focus(snapshot);
    if (process == nullptr) return;
    std::ranges::move(unlisted_regions(*focused(), process->regions),
                      std::back_inserter(process->regions));
    scanner_.add_idle_threads(*process);
    details_.add_focus(*process);
}

Status LiveRun::look_at(const Focus& focus, Snapshot* last) {
    const bool is_another_process = focus.process != focus_.process;
    focus_ = focus;
    engine_.name_data_of(focus.process ? std::optional(focus.process->pid) : std::nullopt);
    if (is_another_process && options_.sampling.collection.chains == Chains::of_focus) {
        engine_.follow_chains_of(focus.process ? std::optional(focus.process->pid) : std::nullopt);
        source_->collect_chains(focus.process.has_value());
        watch_allocations();
    }
    if (TrackedProcess* process = is_another_process ? focused() : nullptr) {
        engine_.read_maps(*process, MapsReader::Need::certain);
        TRY(catch_up());
    }
    if (!focus.cache_use || !focus.process) {
        cache_monitor_.reset();
    } else if (!cache_monitor_ || !cache_monitor_->watches(*focus.process, focus.thread)) {
        cache_monitor_.emplace(options_.sampling.root, *focus.process, focus.thread);
        if (last != nullptr) last->machine.cache_use = cache_monitor_->subject();
    }
    if (last != nullptr) describe_focus(*last);
    return {};
}

}  // namespace numatop
