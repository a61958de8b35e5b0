#include "profile/engine/process_table.h"

#include <algorithm>

#include "common/os/process_status.h"

namespace numatop {
namespace {

ThreadId leader_of(ProcessId pid) {
    return ThreadId{raw(pid)};
}

std::string name_without_records(ProcessId pid, bool live) {
    if (raw(pid) < 0) return "[exiting]";
    if (raw(pid) > 0) return "[unknown]";
    return live ? "[other namespace]" : "swapper";
}

}  // namespace

ProcessTable::ProcessTable(Scope scope, sym::ModuleStore& store)
    : scope_(std::move(scope)), store_(store) {
    for (const ProcessId pid : scope_.pids) {
        if (find(pid) == nullptr) add(pid);
    }
}

TrackedProcess* ProcessTable::find(ProcessId pid) const {
    const auto it = current_.find(pid);
    return it == current_.end() ? nullptr : it->second.get();
}

TrackedProcess* ProcessTable::find(ProcessKey key) const {
    TrackedProcess* process = find(key.pid);
    return process != nullptr && process->key == key ? process : nullptr;
}

TrackedProcess* ProcessTable::follow(ProcessId pid) {
    TrackedProcess* process = find(pid);
    return process != nullptr || !scope_.pids.empty() ? process : &add(pid);
}

TrackedProcess& ProcessTable::add(ProcessId pid) {
    displace(pid, Time{});
    TrackedProcess& process = *(current_[pid] = std::make_unique<TrackedProcess>());
    process.key = {pid, ++last_generation_};
    process.comm = name_without_records(pid, scope_.live);
    if (const auto stat = scope_.live ? os::read_process_stat(scope_.root, pid) : std::nullopt) {
        process.comm = stat->comm;
        process.parent = stat->parent;
        process.start_ticks = stat->start_ticks;
        process.thread_count = stat->threads;
        process.leader_exited = stat->zombie;
        process.scanned_cpu_seconds = stat->cpu_seconds;
    }
    return process;
}

TrackedThread& ProcessTable::thread_of(TrackedProcess& process, ThreadId tid) const {
    const auto [it, is_new] = process.threads.try_emplace(tid);
    if (is_new) {
        const bool may_differ = scope_.live && tid != leader_of(process.key.pid);
        const auto stat =
            may_differ ? os::read_thread_stat(scope_.root, process.key.pid, tid) : std::nullopt;
        it->second.comm = stat ? stat->comm : process.comm;
        // Its exit record has come and gone.
        it->second.exited = (may_differ && !stat) || (scope_.live && process.threads_are_known);
    }
    return it->second;
}

ProcessMemory& ProcessTable::memory_of(TrackedProcess& process) {
    if (!process.memory) {
        process.memory = std::make_unique<ProcessMemory>(
            ProcessMemory{.space = sym::AddressSpace(store_, process.key.pid),
                          .code_epoch = ++last_epoch_,
                          .known = !scope_.live || raw(process.key.pid) <= 0});
    }
    if (!process.memory->deferred.empty()) {
        for (const auto& mapping : std::exchange(process.memory->deferred, {}))
            map(process, mapping, false);
    }
    return *process.memory;
}

void ProcessTable::defer_mapping(TrackedProcess& process, const os::MemoryMapping& mapping) {
    if (process.memory->deferred.empty()) deferring_.push_back(process.key);
    process.memory->deferred.push_back(mapping);
}

void ProcessTable::map(TrackedProcess& process, const os::MemoryMapping& mapping,
                       bool predates_attach) {
    ProcessMemory& memory = memory_of(process);
    memory.space.map(mapping);
    if (mapping.executable) memory.code_epoch = ++last_epoch_;
    // Regions of a process that ran before we attached come whole with its first listing.
    if (memory.known) memory.regions.map(mapping, predates_attach);
    if (mapping.range.size() >= kMinStripBytes) memory.samples_between_listings = 0;
    if (process.threads_are_known && !process.facts && mapping.executable && !scope_.live) {
        process.facts = std::make_shared<ProcessFacts>(ProcessFacts{.executable = mapping.path});
    }
}

void ProcessTable::apply_listing(TrackedProcess& process) {
    ProcessMemory& memory = *process.memory;
    const std::vector<os::MemoryMapping> mappings = std::move(memory.listing->mappings);
    memory.listing.reset();
    const bool lacks_code = !memory.known || memory.missed_records;
    memory.known = true;
    memory.missed_records = false;
    if (mappings.empty()) return;  // it has exited, or is a kernel thread
    memory.regions.replace(mappings);
    if (!lacks_code) return;
    for (const os::MemoryMapping& mapping : mappings) memory.space.map(mapping);
    memory.code_epoch = ++last_epoch_;
}

void ProcessTable::on_fork(const perf::Fork& fork) {
    if (fork.pid == fork.parent_pid) {
        TrackedProcess* process = follow(fork.pid);
        if (process == nullptr) return;
        const auto parent = process->threads.find(fork.parent_tid);
        process->threads[fork.tid] = {.comm = parent != process->threads.end() ? parent->second.comm
                                                                               : process->comm};
        if (process->thread_count) ++*process->thread_count;
        return;
    }
    // perf writes these for processes that already ran, and lists their mappings afresh.
    if (fork.synthesized) return;

    displace(fork.pid, fork.time);
    TrackedProcess* parent = follow(fork.parent_pid);
    if (parent == nullptr) return;
    auto child = std::make_unique<TrackedProcess>();
    child->key = {fork.pid, ++last_generation_};
    child->comm = thread_of(*parent, fork.parent_tid).comm;
    child->parent = fork.parent_pid;
    child->thread_count = 1;
    child->threads_are_known = true;
    child->threads[fork.tid] = {.comm = child->comm};
    child->facts = parent->facts;
    child->scanned_cpu_seconds = 0;
    if (const ProcessMemory* memory = parent->memory ? &memory_of(*parent) : nullptr) {
        child->memory = std::make_unique<ProcessMemory>(
            ProcessMemory{.space = memory->space.forked(fork.pid),
                          .regions = memory->regions,
                          .code_epoch = ++last_epoch_,
                          .known = memory->known,
                          .missed_records = memory->missed_records});
    }
    current_[fork.pid] = std::move(child);
}

void ProcessTable::on_comm(const perf::Comm& comm) {
    TrackedProcess* process = follow(comm.pid);
    if (process == nullptr) return;
    if (comm.exec) return on_exec(*process, comm);
    if (comm.tid == leader_of(comm.pid)) process->comm = comm.name;
    TrackedThread& thread = process->threads[comm.tid];
    thread.comm = comm.name;
    if (thread.index) process->activity->threads[raw(*thread.index)].comm = comm.name;
}

void ProcessTable::on_exec(TrackedProcess& old, const perf::Comm& comm) {
    auto fresh = std::make_unique<TrackedProcess>();
    fresh->key = {comm.pid, ++last_generation_};
    fresh->comm = comm.name;
    fresh->parent = old.parent;
    fresh->start_ticks = old.start_ticks;
    fresh->thread_count = 1;
    fresh->threads_are_known = true;
    fresh->threads[leader_of(comm.pid)] = {.comm = fresh->comm};
    fresh->scanned_cpu_seconds = old.scanned_cpu_seconds;
    memory_of(*fresh).known = true;
    displace(comm.pid, comm.time);
    current_[comm.pid] = std::move(fresh);
}

void ProcessTable::on_exit(const perf::Exit& exit) {
    TrackedProcess* process = find(exit.pid);
    if (process == nullptr || process->ended_at) return;
    if (const auto thread = process->threads.find(exit.tid); thread != process->threads.end()) {
        if (thread->second.index) {
            thread->second.exited = true;
        } else {
            process->threads.erase(thread);
        }
    }
    if (process->thread_count.value_or(0) > 0) --*process->thread_count;
    // A leader can exit before its threads.
    process->leader_exited |= exit.tid == leader_of(exit.pid);
    if (!process->leader_exited) return;

    if (process->threads_are_known) {
        if (process->thread_count == 0U) end(*process, exit.time);
    } else if (scope_.live) {
        // Our count may be off by threads that came or went as it was read, so /proc decides.
        leaderless_.insert(process->key);
    } else if (std::ranges::all_of(process->threads,
                                   [](const auto& thread) { return thread.second.exited; })) {
        end(*process, exit.time);
    }
}

// An exit record comes before the task is gone: a large process takes seconds to free its memory.
void ProcessTable::end_those_gone(Time time) {
    std::erase_if(leaderless_, [&](ProcessKey key) {
        TrackedProcess* process = find(key);
        if (process == nullptr) return true;
        const auto stat = os::read_process_stat(scope_.root, key.pid);
        if (stat && !stat->has_exited() && stat->start_ticks == process->start_ticks) return false;
        end(*process, time);
        return true;
    });
}

void ProcessTable::end(TrackedProcess& process, Time time) {
    if (process.ended_at) return;
    process.ended_at = time;
    ending_.emplace_back(process.key, time);
}

void ProcessTable::displace(ProcessId pid, Time time) {
    auto entry = current_.extract(pid);
    if (!entry) return;
    if (!entry.mapped()->ended_at) entry.mapped()->ended_at = time;
    set_aside(std::move(entry.mapped()));
}

void ProcessTable::set_aside(std::unique_ptr<TrackedProcess> process) {
    if (!process->activity) return;
    process->memory.reset();
    retired_.push_back(std::move(process));
}

void ProcessTable::retire(Time now) {
    // A task is sampled for a while after its exit record, as it frees its memory.
    const Time time = now - std::chrono::milliseconds(200);
    end_those_gone(now);
    for (const ProcessKey key : std::exchange(deferring_, {})) {
        if (TrackedProcess* process = find(key); process != nullptr && !process->ended_at)
            memory_of(*process);
    }
    for (; !ending_.empty() && ending_.front().second < time; ending_.pop_front()) {
        const TrackedProcess* process = find(ending_.front().first);
        if (process == nullptr) continue;
        if (process->memory && !process->memory->held.empty()) return;
        displace(process->key.pid, time);
    }
}

bool ProcessTable::any_running() const {
    return std::ranges::any_of(current_, [](const auto& entry) { return !entry.second->ended_at; });
}

}  // namespace numatop
