#include "profile/engine/engine.h"

#include <algorithm>

#include "common/base/log.h"
#include "profile/engine/process_summary.h"

namespace numatop {
namespace {

// A sampled process's mappings are listed again after this many samples, then twice as many, and
// so on: soon after they change, and ever more rarely while they do not.
constexpr uint32_t kFewestSamplesBetweenListings = 64, kMostSamplesBetweenListings = 4096;
constexpr Time kRestPerListedRegion = std::chrono::milliseconds(6);
constexpr size_t kMaxFirstTouches = 131'072;
constexpr size_t kLiveStackBytes = size_t{16} << 20, kFileStackBytes = size_t{256} << 20;
constexpr uint64_t kMaxIntervalSamples = 4'000'000, kMaxIntervalExits = 4096;
// So that files which no process maps any more are let go of.
constexpr uint32_t kMostIntervalsBetweenCollections = 60;

bool is_first_touch(const perf::Sample& sample) {
    // A page that was already there makes it a hinting or copy-on-write fault.
    return sample.data_address && sample.data_page_size.value_or(0) == 0;
}

}  // namespace

Engine::Engine(const EngineOptions& options, const os::Topology& topology)
    : options_(options),
      store_({.live = options.scope.live,
              .root = options.scope.root,
              .symfs = options.collection.symfs,
              .debuginfod = options.collection.debuginfod}),
      processes_(options.scope, store_),
      chains_(store_, options.architecture),
      accesses_(topology, options.scope.live),
      attribution_(processes_, chains_, accesses_, options.architecture) {
    if (options.collection.chains == Chains::of_focus) chains_.lump_kernel_leaves();
}

void Engine::on_sample(const perf::Sample& sample, const SampleMeaning& meaning) {
    TrackedProcess* process = processes_.follow(sample.pid);
    const bool wants_chain = process != nullptr && wants_chains_of(sample.pid);
    const bool stacks_are_sampled = options_.collection.chains == Chains::all || chains_of_;
    if (options_.scope.live && stacks_are_sampled && !wants_chain) stack_limits_[sample.tid] = {};
    if (process == nullptr || process->awaits_exec) return;
    ++quality_.samples;
    if (meaning.role == SampleRole::ignored) return;
    if (meaning.role == SampleRole::page_fault && !is_first_touch(sample)) return;
    if (!options_.scope.live) return attribute(*process, sample, meaning);

    ProcessMemory& memory = processes_.memory_of(*process);
    catch_up(*process, sample.time);
    // A listing costs in proportion to its length, which the samples and the time between two must
    // pay for.
    const size_t length = memory.regions.size();
    const size_t due =
        std::max<size_t>({memory.samples_between_listings, kFewestSamplesBetweenListings, length});
    const bool is_due =
        ++memory.samples_since_listing >= due &&
        sample.time - memory.listed_at >= kRestPerListedRegion * static_cast<int64_t>(length);
    if (!memory.known || is_due) request_listing(*process);
    if (memory.known) return attribute(*process, sample, meaning);
    memory.held.emplace_back(sample, meaning);
}

void Engine::attribute(TrackedProcess& process, const perf::Sample& sample,
                       const SampleMeaning& meaning) {
    const bool wants_chain = wants_chains_of(process.key.pid);
    attribution_.add(process, sample, meaning, wants_chain, quality_);
    if (!options_.scope.live || !wants_chain || sample.stack.empty()) return;
    // A stack that was cut may have been cut by its limit, which is therefore lifted.
    VirtualAddress& limit = stack_limits_[sample.tid];
    limit = std::max(limit, chains_.take_stack_top().value_or(VirtualAddress{UINT64_MAX}));
}

void Engine::request_listing(TrackedProcess& process) {
    ProcessMemory& memory = processes_.memory_of(process);
    if (memory.listing) return;
    const Time now = monotonic_now();
    auto mappings = os::read_memory_maps(options_.scope.root, process.key.pid);
    // A child that is gone before it could be read has most likely kept its parent's mappings.
    const bool is_gone = !mappings || mappings->empty();
    if (is_gone && !memory.known && process.threads_are_known) {
        const TrackedProcess* parent = processes_.find(process.parent);
        if (parent != nullptr && !parent->threads_are_known) {
            mappings = os::read_memory_maps(options_.scope.root, process.parent);
        }
    }
    if (!mappings) log_problem("{}", mappings.error().message);
    memory.listing = {now, std::move(mappings).value_or(std::vector<os::MemoryMapping>{})};
    memory.listed_at = now;
    memory.samples_since_listing = 0;
    memory.samples_between_listings =
        std::clamp(2 * memory.samples_between_listings, kFewestSamplesBetweenListings,
                   kMostSamplesBetweenListings);
    awaiting_listing_.push_back(process.key);
}

void Engine::catch_up(TrackedProcess& process, Time time) {
    if (!process.memory || !process.memory->listing || time < process.memory->listing->time) return;
    processes_.apply_listing(process);
    release_held(process);
}

void Engine::abandon_listing(ProcessId pid, Time time) {
    TrackedProcess* process = processes_.find(pid);
    if (process == nullptr || !process->memory) return;
    catch_up(*process, time);
    process->memory->listing.reset();
    processes_.end(*process, time);
    release_held(*process);
}

void Engine::release_held(TrackedProcess& process) {
    for (const HeldSample& held : std::exchange(process.memory->held, {})) {
        attribute(process, held.sample(), held.meaning());
    }
}

void Engine::on_mmap(const perf::Mmap& mmap) {
    if (raw(mmap.pid) < 0) return store_.map_kernel(mmap.mapping);
    TrackedProcess* process = processes_.follow(mmap.pid);
    if (process == nullptr) return;
    catch_up(*process, mmap.time);
    // Until it is first sampled, a listing will tell more than its records could.
    const bool is_wanted = process->memory && (process->memory->known || process->memory->listing);
    if (options_.scope.live && !is_wanted) return;
    if (options_.scope.live && !process->activity && !process->memory->listing) {
        return processes_.defer_mapping(*process, mmap.mapping);
    }

    if (mmap.mapping.executable && process->memory) {
        // The listing shows this code where those samples ran something else.
        std::erase_if(process->memory->held, [&](const HeldSample& held) {
            if (!mmap.mapping.range.contains(held.sample().ip)) return false;
            attribute(*process, held.sample(), held.meaning());
            return true;
        });
    }
    // perf stamps 0 on the mappings that it found when it attached.
    processes_.map(*process, mmap.mapping, mmap.time == Time{});
}

void Engine::on_record(const perf::Record& record) {
    if (const auto* mmap = std::get_if<perf::Mmap>(&record)) {
        on_mmap(*mmap);
    } else if (const auto* comm = std::get_if<perf::Comm>(&record)) {
        if (comm->exec) abandon_listing(comm->pid, comm->time);
        processes_.on_comm(*comm);
    } else if (const auto* fork = std::get_if<perf::Fork>(&record)) {
        if (fork->pid != fork->parent_pid && !fork->synthesized) {
            abandon_listing(fork->pid, fork->time);
        }
        processes_.on_fork(*fork);
    } else if (const auto* exit = std::get_if<perf::Exit>(&record)) {
        processes_.on_exit(*exit);
    } else if (const auto* lost = std::get_if<perf::Lost>(&record)) {
        // Once an interval, since each process pays for it with a listing.
        if (quality_.lost == 0 && options_.scope.live) {
            processes_.for_each([](TrackedProcess& process) {
                if (!process.memory) return;
                process.memory->missed_records = true;
                process.memory->samples_between_listings = 0;
            });
        }
        quality_.lost += lost->count;
    } else if (std::holds_alternative<perf::Throttle>(record)) {
        ++quality_.throttled;
    }
}

void Engine::finish_batch(Time until) {
    std::erase_if(awaiting_listing_, [&](ProcessKey key) {
        TrackedProcess* process = processes_.find(key);
        if (process == nullptr) return true;
        catch_up(*process, until);
        return !process->memory->listing;
    });
    accesses_.look_up_pages();
    processes_.retire(until);
}

bool Engine::is_full() const {
    return quality_.samples >= kMaxIntervalSamples ||
           processes_.retired_count() >= kMaxIntervalExits;
}

Snapshot Engine::close_interval(bool lists_idle) {
    accesses_.settle();
    thin_first_touches();
    if (!options_.collection.details_on_request) directory_.clear();
    Snapshot snapshot{.quality = std::exchange(quality_, {})};
    CodeBuilder code(chains_.stacks(), directory_, snapshot.code);
    if (std::exchange(is_first_interval_, false)) code.expect_every_stack();
    absl::flat_hash_map<std::string, uint32_t> cgroups;
    processes_.for_each([&](TrackedProcess& tracked) {
        const bool is_idle = !tracked.activity;
        if (tracked.awaits_exec || (is_idle && (tracked.ended_at || !lists_idle))) return;
        Process& process = snapshot.processes.emplace_back(take_summary(tracked, code));
        if (!tracked.facts || !tracked.facts->cgroup) return;
        const os::Cgroup& cgroup = *tracked.facts->cgroup;
        const auto [it, is_new] = cgroups.try_emplace(cgroup.path, snapshot.cgroups.size());
        if (is_new) snapshot.cgroups.push_back(cgroup);
        process.cgroup = it->second;
    });
    processes_.forget_retired();

    const size_t budget = options_.scope.live ? kLiveStackBytes : kFileStackBytes;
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
    processes_.for_each([&](TrackedProcess& process) {
        touches += process.first_touches.size();
        if (process.first_touches.size() > 0) tables.push_back(&process.first_touches);
    });
    if (touches <= kMaxFirstTouches) return;
    for (FirstTouches* table : tables) {
        if (table->size() * tables.size() >= kMaxFirstTouches) table->thin();
    }
}

// Between intervals only first touches refer to stacks.
void Engine::collect_stacks() {
    StackTable kept;
    absl::flat_hash_map<StackId, StackId> moved;
    processes_.for_each([&](TrackedProcess& process) {
        process.first_touches.for_each_stack([&](StackId& stack) {
            const auto [it, is_new] = moved.try_emplace(stack);
            if (is_new) it->second = kept.adopt(chains_.stacks(), stack);
            stack = it->second;
        });
    });
    chains_.replace_stacks(std::move(kept));
    intervals_since_collection_ = 0;
}

std::vector<Notice> Engine::notices(const Code& code) const {
    constexpr size_t kMostShown = 3;
    std::vector<Notice> notices;
    if (accesses_.is_refused()) notices.push_back({NoticeKind::page_lookup_refused});
    if (!store_.problem().empty())
        notices.push_back({NoticeKind::names_missing, {store_.problem()}});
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
