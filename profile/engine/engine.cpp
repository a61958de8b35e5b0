#include "profile/engine/engine.h"

#include <algorithm>
#include <cmath>

#include "common/base/log.h"
#include "profile/engine/process_summary.h"
#include "profile/snapshot/withheld_figures.h"
#include "profile/timer/wait.h"

namespace numatop {
namespace {

constexpr size_t kMaxFirstTouches = 131'072;
constexpr size_t kLiveStackBytes = size_t{16} << 20, kFileStackBytes = size_t{256} << 20;
constexpr uint64_t kMaxIntervalSamples = 4'000'000;
constexpr size_t kMaxLiveExits = 4096, kMaxFileExits = 32'768;
// So that files which no process maps any more are let go of.
constexpr uint32_t kMostIntervalsBetweenCollections = 60;

}  // namespace

Engine::Engine(const EngineOptions& options, const os::Topology& topology)
    : options_(options),
      store_({.live = options.probe != nullptr,
              .root = options.root,
              .symfs = options.collection.symfs,
              .recorded_host = options.recorded_host,
              .debuginfod = options.collection.debuginfod}),
      nodes_(topology),
      processes_(options.probe, store_, options.pids),
      chains_(store_, options.architecture, {options.probe, topology.units.page_bytes}),
      maps_(options.probe, processes_),
      pages_(options.probe, nodes_),
      accesses_(topology, nodes_),
      objects_(options.probe, chains_, options.architecture),
      attribution_({options.probe, nodes_, processes_, chains_, maps_, pages_, accesses_, objects_},
                   options.architecture, options.calibration) {
    if (!options.wants_data) attribution_.leave_code_undecoded();
    if (options.collection.chains == Chains::of_focus) chains_.lump_kernel_leaves();
}

void Engine::on_sample(const perf::Sample& sample, const SampleMeaning& meaning) {
    TrackedProcess* process = processes_.follow_sample(sample.pid, sample.time);
    const bool stacks_are_sampled = options_.collection.chains == Chains::all || chains_of_;
    if (stacks_are_sampled && (process == nullptr || !wants_chains_of(sample.pid))) {
        stack_limits_[sample.tid] = {};
    }
    if (process == nullptr || process->awaits_exec) return;
    ++quality_.samples;
    if (meaning.role == SampleRole::ignored) return;
    catch_up(*process, sample.time);
    if (processes_.mappings_of(*process).is_known()) return attribute(*process, sample, meaning);
    maps_.read(*process, MapsReader::Need::certain);
    process->held.emplace_back(sample, meaning);
}

void Engine::attribute(TrackedProcess& process, const perf::Sample& sample,
                       const SampleMeaning& meaning) {
    const bool wants_chain = wants_chains_of(process.key.pid);
    attribution_.add(process, sample, meaning, wants_chain, quality_);
    if (options_.probe == nullptr) return;
    note_urgency(process);
    if (!wants_chain || sample.stack.empty()) return;
    // A stack that was cut may have been cut by its limit, which is therefore lifted.
    const auto top = chains_.take_stack_top();
    if (!top && meaning.role == SampleRole::page_fault) return;  // it may not have been unwound
    VirtualAddress& limit = stack_limits_[sample.tid];
    limit = std::max(limit, top.value_or(VirtualAddress{UINT64_MAX}));
}

void Engine::note_urgency(TrackedProcess& process) {
    if (process.maps_are_urgent) urgent_.insert(process.key);
}

void Engine::catch_up(TrackedProcess& process, Time time) {
    if (process.reading && process.reading->ended <= time) {
        pages_.catch_up(process, process.reading->ended);
        maps_.apply(process);
        release_held(process);
    }
    pages_.catch_up(process, time);
    ObjectFinder::catch_up(process, time);
}

void Engine::end_program(ProcessId pid, Time time) {
    TrackedProcess* process = processes_.find(pid);
    if (process == nullptr || !process->mappings) return;
    catch_up(*process, time);
    process->reading.reset();
    processes_.end(*process, time);
    release_held(*process);
    pages_.abandon(*process, Doubt::process_gone);
}

void Engine::release_held(TrackedProcess& process) {
    for (const HeldSample& held : std::exchange(process.held, {})) {
        attribute(process, held.sample(), held.meaning());
    }
}

void Engine::on_mmap(const perf::Mmap& mmap) {
    const os::MemoryMapping& mapping = mmap.mapping;
    if (raw(mmap.pid) < 0) return store_.map_kernel(mapping);
    TrackedProcess* process = processes_.follow(mmap.pid);
    // Until it is first sampled, a reading will tell more than its records could.
    if (process == nullptr || (options_.probe != nullptr && !process->mappings)) return;
    catch_up(*process, mmap.time);
    MappingTracker& mappings = processes_.mappings_of(*process);
    // The reading shows this code where those samples ran something else.
    std::erase_if(process->held, [&](const HeldSample& held) {
        if (!mapping.executable || !mapping.range.contains(held.sample().ip)) return false;
        attribute(*process, held.sample(), held.meaning());
        return true;
    });
    if (const auto* old = process->activity ? mappings.find(mapping.range.start) : nullptr;
        old != nullptr && old->value->contents != contents_of(mapping)) {
        process->activity->replaced.assign(mapping.range, process->activity->regions.size());
    }
    objects_.on_mmap(*process, mmap);
    if (process->first_touches.size() > 0) {
        for (const AddressRange range : mappings.renewed_by(mapping)) {
            process->first_touches.forget(range);
        }
    }
    mappings.map(mapping, mmap.time);
    if (mappings.is_bloated()) maps_.read(*process, MapsReader::Need::certain);
    if (process->threads_are_known && !process->facts && mapping.executable) {
        process->facts = std::make_shared<ProcessFacts>(ProcessFacts{.executable = mapping.path});
    }
}

void Engine::on_allocation(const perf::Sample& sample, const Allocation& allocation) {
    TrackedProcess* process = processes_.find(sample.pid);
    if (process == nullptr || !process->mappings || process->awaits_exec) return;
    catch_up(*process, sample.time);
    if (process->mappings->is_known()) objects_.on_allocation(*process, sample, allocation);
}

void Engine::review_memory(Time until) {
    std::erase_if(reviewed_, [&](ProcessKey key) {
        TrackedProcess* process = processes_.find(key);
        if (process != nullptr) catch_up(*process, until);
        return process == nullptr || !process->objects.review;
    });
    for (const ProcessKey key : objects_.take_due()) {
        TrackedProcess* process = processes_.find(key);
        if (process != nullptr && objects_.review(*process)) reviewed_.push_back(key);
    }
}

void Engine::on_record(const perf::Record& record) {
    if (const auto* mmap = std::get_if<perf::Mmap>(&record)) {
        on_mmap(*mmap);
    } else if (const auto* comm = std::get_if<perf::Comm>(&record)) {
        if (comm->exec) end_program(comm->pid, comm->time);
        processes_.on_comm(*comm);
    } else if (const auto* fork = std::get_if<perf::Fork>(&record)) {
        if (fork->pid != fork->parent_pid && !fork->synthesized) end_program(fork->pid, fork->time);
        if (TrackedProcess* parent = processes_.find(fork->parent_pid))
            catch_up(*parent, fork->time);
        processes_.on_fork(*fork);
    } else if (const auto* exit = std::get_if<perf::Exit>(&record)) {
        processes_.on_exit(*exit);
    } else if (const auto* lost = std::get_if<perf::Lost>(&record)) {
        quality_.lost += lost->count;
        if (!lost->of_mappings) return;
        processes_.on_loss(lost->time);
        pages_.on_loss(lost->time);
    } else if (std::holds_alternative<perf::Throttle>(record)) {
        ++quality_.throttled;
    } else if (const auto* code = std::get_if<perf::KernelCode>(&record)) {
        store_.note_kernel_code(code->range, code->name, code->is_removed);
        chains_.forget_kernel_frames();
    }
}

void Engine::finish_batch(Time until) {
    std::erase_if(maps_.waiting(), [&](ProcessKey key) {
        TrackedProcess* process = processes_.find(key);
        if (process != nullptr) catch_up(*process, until);
        return process == nullptr || !process->reading;
    });
    pages_.look_up();
    pages_.catch_up(until);
    for (const ProcessKey key : std::exchange(urgent_, {})) {
        TrackedProcess* process = processes_.find(key);
        if (process != nullptr) maps_.read(*process, MapsReader::Need::urgent);
    }
    review_memory(until);
    if (accesses_.is_long()) accesses_.settle();
    processes_.retire(until);
    if (options_.probe == nullptr) return;
    store_.look_for_kernel_modules();
    chains_.forget_kernel_frames();
}

void Engine::prepare_to_close() {
    for (TrackedProcess* process : processes_.all()) maps_.confirm(*process);
}

bool Engine::is_full() const {
    return quality_.samples >= kMaxIntervalSamples ||
           processes_.retired_count() >=
               (options_.probe != nullptr ? kMaxLiveExits : kMaxFileExits);
}

Snapshot Engine::close_interval(bool lists_idle, const std::vector<ProcessId>& in_full) {
    pages_.abandon_all(Doubt::other);
    accesses_.settle();
    thin_first_touches();
    if (!options_.collection.details_on_request) directory_.clear();
    Snapshot snapshot{.quality = std::exchange(quality_, {}),
                      .late_names = store_.take_late_names()};
    CodeBuilder code(chains_.stacks(), directory_, snapshot.code, options_.probe != nullptr);
    if (std::exchange(is_first_interval_, false)) code.expect_every_stack();
    absl::flat_hash_map<std::string, uint32_t> cgroups;
    for (TrackedProcess* tracked : processes_.all()) {
        if (!tracked->ended_at) {
            if (std::ranges::count(in_full, tracked->key.pid) > 0) list_large_regions(*tracked);
            // Whoever placed shared memory is part of its story, even while others use it.
            list_shared_regions(*tracked);
        }
        const bool is_idle = !tracked->activity;
        if (tracked->awaits_exec || (is_idle && (tracked->ended_at || !lists_idle))) continue;
        complete_objects(
            *tracked, holder_names_,
            options_.collection.detail >= CodeDetail::fields || data_of_ == tracked->key.pid);
        Process& process = snapshot.processes.emplace_back(take_summary(*tracked, code));
        if (accesses_.disagreement()) withhold_origins(process);
        divide_wait_by_latency(snapshot.code, process);
        if (!tracked->facts || !tracked->facts->cgroup) continue;
        const os::Cgroup& cgroup = *tracked->facts->cgroup;
        const auto [it, is_new] = cgroups.try_emplace(cgroup.path, snapshot.cgroups.size());
        if (is_new) snapshot.cgroups.push_back(cgroup);
        process.cgroup = it->second;
    }
    processes_.forget_retired();
    holder_names_.end_interval();
    unnamed_code_ = store_.take_unnamed_code();

    const size_t budget = options_.probe != nullptr ? kLiveStackBytes : kFileStackBytes;
    if (chains_.stacks().bytes() > budget ||
        ++intervals_since_collection_ >= kMostIntervalsBetweenCollections) {
        collect_stacks();
    }
    store_.maintain();
    return snapshot;
}

void Engine::thin_first_touches() {
    size_t touches = 0;
    std::vector<FirstTouches*> tables;
    for (TrackedProcess* process : processes_.all()) {
        touches += process->first_touches.size();
        if (process->first_touches.size() > 0) tables.push_back(&process->first_touches);
    }
    if (touches <= kMaxFirstTouches) return;
    for (FirstTouches* table : tables) {
        if (table->size() * tables.size() >= kMaxFirstTouches) table->thin();
    }
}

// Between intervals only first touches and blocks refer to stacks.
void Engine::collect_stacks() {
    StackTable kept;
    absl::flat_hash_map<StackId, StackId> moved;
    const auto keep = [&](StackId& stack) {
        const auto [it, is_new] = moved.try_emplace(stack);
        if (is_new) it->second = kept.adopt(chains_.stacks(), stack);
        stack = it->second;
    };
    for (TrackedProcess* process : processes_.all()) {
        process->first_touches.for_each_stack(keep);
        process->objects.for_each_stack(keep);
    }
    chains_.replace_stacks(std::move(kept));
    intervals_since_collection_ = 0;
}

std::vector<Notice> Engine::notices(const Code& code) const {
    constexpr size_t kMostShown = 3;
    std::vector<Notice> notices;
    if (const auto share = accesses_.disagreement())
        notices.push_back(
            notice(NoticeKind::origins_disagree, std::lround(std::ceil(100 * *share))));
    if (pages_.is_refused()) notices.push_back({NoticeKind::page_lookup_refused});
    if (!store_.problem().empty())
        notices.push_back({NoticeKind::names_missing, {store_.problem()}});
    for (const auto& [runtime, remedy] : unnamed_code_)
        notices.push_back(notice(NoticeKind::unnamed_code, runtime, remedy));
    const std::vector<std::string> problems = directory_.problems(code);
    for (size_t at = 0; at < problems.size(); ++at) {
        if (at < kMostShown) notices.push_back({NoticeKind::names_missing, {problems[at]}});
        if (problems.size() > kMostShown) log_problem("{}", problems[at]);
    }
    if (problems.size() > kMostShown) {
        notices.push_back(notice(NoticeKind::more_names_missing, problems.size() - kMostShown));
    }
    return notices;
}

}  // namespace numatop
