#include "profile/run/live_run.h"

#include <algorithm>

#include "amd/gpu/agents.h"
#include "common/base/log.h"
#include "common/base/wait.h"
#include "common/os/process_status.h"
#include "profile/engine/process_summary.h"
#include "profile/run/advice_facts.h"
#include "profile/snapshot/losses.h"

namespace numatop {
namespace {

using namespace std::chrono_literals;

constexpr Time kFactsMaxAge = 4s;
// Machine-wide, only a process that a finding may name has its pages looked at, and seldom.
constexpr Time kSuspectPlacementMaxAge = 20s;
constexpr size_t kMaxPlacedProcesses = 6, kMaxPlacedGpuUsers = 16;
constexpr size_t kMaxRelistedMappings = 4096;

bool is_suspect(const Snapshot& snapshot, const Process& process) {
    constexpr uint64_t kFewestRemoteSamples = 30;
    if (!snapshot.has_remote()) return false;
    return !process.gpus.empty() || (process.counts.remote >= kFewestRemoteSamples &&
                                     process.counts.remote * 6 >= process.counts.local);
}

// Finding out takes a listing of its mappings, which for a very long one needs a reason.
bool may_have_gpu_code(const TrackedProcess& tracked, const Process& process) {
    return !process.gpus.empty() || !tracked.memory ||
           tracked.memory->regions.size() <= kMaxRelistedMappings;
}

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
    return std::make_unique<LiveRun>(std::move(options), topology, std::move(source));
}

LiveRun::LiveRun(LiveOptions options, const os::Topology& topology,
                 std::unique_ptr<LiveSource> source)
    : options_(std::move(options)),
      source_(std::move(source)),
      engine_({.scope = {.root = options_.sampling.root, .pids = options_.sampling.pids},
               .collection = options_.sampling.collection,
               .architecture = source_->architecture()},
              topology),
      machine_(options_.sampling.root, topology),
      scanner_(engine_.processes(), engine_.nodes()),
      placements_(options_.sampling.root),
      run_start_(monotonic_now()),
      interval_start_(run_start_),
      start_ticks_(ticks_since_boot()) {
    const Measurement measurement = source_->measurement();
    for (const ProcessId pid : options_.sampling.pids) {
        TrackedProcess& process = *engine_.processes().find(pid);
        // Without records we would never hear of its exec.
        process.awaits_exec = options_.awaits_exec && measurement.source != Source::none;
        if (!options_.awaits_exec) engine_.request_listing(process);
    }
    lost_records_ = options_.sampling.collection.idle_processes &&
                    options_.sampling.pids.empty();  // so that all are listed once
    scan_processes(measurement);
    schedule(options_.first_interval);
}

bool LiveRun::is_machine_wide() const {
    return options_.sampling.pids.empty() && options_.sampling.cgroup.empty();
}

bool LiveRun::targets_are_gone() {
    return !options_.sampling.pids.empty() && !engine_.processes().any_running();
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

Status LiveRun::take_records() {
    engine_.finish_batch(TRY(source_->deliver(engine_)).until);
    source_->limit_stacks(engine_.take_stack_limits());
    scanner_.read_facts(std::nullopt);
    return {};
}

Result<bool> LiveRun::advance(const Wakeup* interruption) {
    for (;;) {
        const Time now = monotonic_now();
        is_ending_ |= (options_.should_stop && options_.should_stop()) ||
                      (options_.time_limit && now >= run_start_ + *options_.time_limit) ||
                      targets_are_gone();
        if (is_ending_ || now >= interval_end_ || engine_.is_full()) return true;

        wait_for_any({&source_->ready(), options_.alarm, interruption}, interval_end_ - now);
        if (options_.alarm != nullptr) options_.alarm->take();
        if (source_->ready().take()) TRY(take_records());
        if (interruption != nullptr && interruption->take()) return false;
    }
}

void LiveRun::scan_processes(const Measurement& measurement) {
    const bool records_fall_short =
        !measurement.has_cpu_time || (is_machine_wide() && !source_->sees_every_process());
    if (!records_fall_short && !std::exchange(lost_records_, false)) return;
    const os::Root& root = options_.sampling.root;
    const auto admits = [&](ProcessId pid) {
        if (is_machine_wide()) return true;
        if (options_.sampling.pids.empty()) return source_->is_in_cgroup(pid);
        const auto stat = os::read_process_stat(root, pid);
        return stat && stat->start_ticks >= start_ticks_ &&
               engine_.processes().find(stat->parent) != nullptr;
    };
    using Charge = ProcessScanner::Charge;
    scanner_.scan(admits, !measurement.has_cpu_time ? Charge::all
                          : records_fall_short      ? Charge::unsampled
                                                    : Charge::none);
    if (TrackedProcess* process = records_fall_short ? focused() : nullptr) {
        scanner_.take_thread_cpu_time(*process);
    }
}

TrackedProcess* LiveRun::focused() {
    TrackedProcess* process = focus_.process ? engine_.processes().find(*focus_.process) : nullptr;
    return process != nullptr && !process->ended_at ? process : nullptr;
}

Result<Snapshot> LiveRun::close_interval() {
    // Those looked at have their mappings listed afresh, sampled or not.
    std::vector<ProcessId> looked_at = options_.sampling.pids;
    looked_at.resize(std::min(looked_at.size(), kMaxPlacedProcesses));
    if (const TrackedProcess* process = focused()) looked_at.push_back(process->key.pid);
    for (const ProcessId pid : looked_at) {
        TrackedProcess* process = engine_.processes().find(pid);
        if (process == nullptr || process->ended_at || process->awaits_exec) continue;
        const bool is_long =
            process->memory && process->memory->regions.size() > kMaxRelistedMappings;
        if (!is_long) engine_.request_listing(*process);
    }
    // Samples that these records put on hold are released by the second round.
    for (int round = 0; round < 2; ++round) {
        source_->flush();
        TRY(take_records());
        if (!engine_.holds_samples()) break;
    }
    const Time end = monotonic_now();
    Measurement measurement = source_->measurement();
    scan_processes(measurement);
    measurement.has_cpu_time = true;  // from /proc, where the samples do not give it
    for (const ProcessId pid : looked_at) {
        TrackedProcess* process = engine_.processes().find(pid);
        if (process != nullptr && !process->ended_at) list_large_regions(*process);
    }
    Machine machine = machine_.read();
    machine.traffic = source_->take_traffic();
    if (cache_monitor_) machine.cache_use = cache_monitor_->read();
    const auto gpu_uses = gpu::read_agent_uses(options_.sampling.root, machine.gpus);
    for (const auto& [pid, uses] : gpu_uses) {
        TrackedProcess* process =
            is_machine_wide() ? engine_.processes().follow(pid) : engine_.processes().find(pid);
        if (process != nullptr) list_large_regions(*process);
    }
    engine_.processes().for_each([](TrackedProcess& process) {
        // Whoever placed shared memory is part of its story, even while others use it.
        if (!process.ended_at) list_shared_regions(process);
    });
    scanner_.read_facts(kFactsMaxAge);

    Snapshot snapshot =
        engine_.close_interval(options_.sampling.collection.idle_processes || !is_machine_wide());
    snapshot.start = interval_start_;
    snapshot.duration = end - interval_start_;
    snapshot.unix_start =
        std::chrono::system_clock::now().time_since_epoch() - (monotonic_now() - interval_start_);
    snapshot.measurement = std::move(measurement);
    withhold_cpu_time_after_losses(snapshot);
    snapshot.machine = std::move(machine);
    engine_.set_topology(snapshot.machine.topology);
    for (Process& process : snapshot.processes) {
        const auto uses = gpu_uses.find(process.key.pid);
        if (uses != gpu_uses.end() && !process.exited) process.gpus = uses->second;
    }
    for (const auto& [process, max_age] : choose_for_placement(snapshot)) {
        placements_.describe(*process, max_age);
    }
    placements_.forget_unused();
    add_advice_facts(options_.sampling.root, snapshot);
    if (options_.sampling.collection.detail == CodeDetail::listings) record_code_objects(snapshot);
    describe_focus(snapshot);
    add_code_details(engine_.modules(), options_.sampling.collection.detail, snapshot);
    std::ranges::move(engine_.notices(snapshot.code),
                      std::back_inserter(snapshot.measurement.notices));

    const Quality& quality = snapshot.quality;
    log_detail("interval of {:.2f} s: {} samples, {} lost, {} throttled",
               seconds(snapshot.duration), quality.samples, quality.lost, quality.throttled);
    lost_records_ = quality.lost > 0;
    if (lost_records_) log_problem("{} samples or records were lost", quality.lost);
    interval_start_ = end;
    schedule(options_.interval);
    return snapshot;
}

std::vector<std::pair<Process*, Time>> LiveRun::choose_for_placement(Snapshot& snapshot) const {
    std::vector<std::pair<Process*, Time>> chosen;
    for (Process& process : snapshot.processes) {
        if (process.exited || process.key == focus_.process) continue;
        if (!is_machine_wide()) {
            chosen.emplace_back(&process, Time{});
        } else if (is_suspect(snapshot, process)) {
            chosen.emplace_back(&process, kSuspectPlacementMaxAge);
        }
    }
    std::ranges::stable_sort(chosen, ranks_before, [](const auto& entry) -> const Counts& {
        return entry.first->counts;
    });
    // A process that feeds a GPU may have few samples, and yet its pages are all the evidence.
    size_t gpu_users = 0, others = 0;
    std::erase_if(chosen, [&](const auto& entry) {
        return entry.first->gpus.empty() ? ++others > kMaxPlacedProcesses
                                         : ++gpu_users > kMaxPlacedGpuUsers;
    });
    return chosen;
}

// A recording cannot go back to the process when its GPU windows are opened.
void LiveRun::record_code_objects(Snapshot& snapshot) {
    constexpr size_t kKernelsInEveryInterval = 4096;
    auto earlier = std::exchange(code_objects_, {});
    for (Process& process : snapshot.processes) {
        const TrackedProcess* tracked = engine_.processes().find(process.key);
        const bool is_named = std::ranges::count(options_.sampling.pids, process.key.pid) > 0;
        if (process.exited || tracked == nullptr || (process.gpus.empty() && !is_named)) continue;
        if (!may_have_gpu_code(*tracked, process)) continue;
        code_objects_.insert(earlier.extract(process.key));
        process.code_objects =
            code_objects_[process.key].refresh(options_.sampling.root, process.key.pid,
                                               is_ending_ ? SIZE_MAX : kKernelsInEveryInterval);
    }
}

void LiveRun::describe_focus(Snapshot& snapshot) {
    add_code_details(engine_.modules(), focus_, snapshot);
    TrackedProcess* tracked = focused();
    if (tracked == nullptr) return;
    const auto process = std::ranges::find(snapshot.processes, tracked->key, &Process::key);
    if (process == snapshot.processes.end()) return;
    std::ranges::move(unlisted_regions(*tracked, process->regions),
                      std::back_inserter(process->regions));
    add_idle_threads(engine_.processes(), *tracked, *process);
    placements_.describe(*process, Time{});
    std::erase_if(code_objects_, [&](const auto& entry) { return entry.first != tracked->key; });
    if (may_have_gpu_code(*tracked, *process)) {
        process->code_objects =
            code_objects_[tracked->key].refresh(options_.sampling.root, tracked->key.pid);
    }
}

Status LiveRun::look_at(const Focus& focus, Snapshot* last) {
    const bool is_another_process = focus.process != focus_.process;
    focus_ = focus;
    if (is_another_process && options_.sampling.collection.chains == Chains::of_focus) {
        engine_.follow_chains_of(focus.process ? std::optional(focus.process->pid) : std::nullopt);
        source_->collect_chains(focus.process.has_value());
    }
    if (TrackedProcess* process = is_another_process ? focused() : nullptr) {
        engine_.request_listing(*process);
        source_->flush();
        TRY(take_records());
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
