#include "profile/engine/process_table.h"

#include <algorithm>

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

ProcessTable::ProcessTable(ProcessProbe* probe, sym::ModuleStore& store,
                           const std::vector<ProcessId>& pids)
    : probe_(probe), context_{store}, follows_all_(pids.empty()) {
    for (const ProcessId pid : pids) {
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
    return process != nullptr || !follows_all_ ? process : &add(pid);
}

TrackedProcess* ProcessTable::follow_sample(ProcessId pid, Time time) {
    TrackedProcess* process = find(pid);
    // A fork outside the sampled cgroup may have given the pid away unseen.
    if (process == nullptr && probe_ != nullptr && departed_.contains(pid)) {
        if (const auto stat = probe_->stat(pid, {}); stat && stat->comm != departed_[pid].comm)
            departed_.erase(pid);
    }
    if (const auto departed =
            process == nullptr ? departed_.extract(pid) : decltype(departed_)::node_type{}) {
        const ProcessKey key = departed.mapped().key;
        const auto row = std::ranges::find(retired_, key, &TrackedProcess::key);
        auto& revived = current_[pid];
        if (row != retired_.end()) {
            revived = std::move(*row);
            retired_.erase(row);
        } else {
            revived = std::make_unique<TrackedProcess>(key, departed.mapped().comm);
        }
        process = revived.get();
        process->ended_at.reset();
        end(*process, time);
    }
    if (process == nullptr) process = follow(pid);
    if (process != nullptr) process->last_sampled_at = time;
    return process;
}

std::vector<TrackedProcess*> ProcessTable::all() const {
    std::vector<TrackedProcess*> all;
    for (const auto& [pid, process] : current_) all.push_back(process.get());
    for (const auto& process : retired_) all.push_back(process.get());
    std::ranges::sort(all, {}, &TrackedProcess::key);
    return all;
}

TrackedProcess& ProcessTable::add(ProcessId pid) {
    displace(pid, Time{});
    TrackedProcess& process = *(current_[pid] = std::make_unique<TrackedProcess>());
    process.key = {pid, ++last_generation_};
    process.comm = name_without_records(pid, probe_ != nullptr);
    if (const auto stat = probe_ != nullptr ? probe_->stat(pid, {}) : std::nullopt) {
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
        const bool may_differ = probe_ != nullptr && tid != leader_of(process.key.pid);
        const auto stat = may_differ ? probe_->stat(process.key.pid, tid) : std::nullopt;
        it->second.comm = stat ? stat->comm : process.comm;
        // Its exit record has come and gone.
        it->second.exited =
            (may_differ && !stat) || (probe_ != nullptr && process.threads_are_known);
    }
    return it->second;
}

MappingTracker& ProcessTable::mappings_of(TrackedProcess& process) {
    if (!process.mappings) {
        const bool can_be_read = probe_ != nullptr && raw(process.key.pid) > 0 && !process.ended_at;
        process.mappings =
            std::make_unique<MappingTracker>(context_, process.key.pid, !can_be_read);
    }
    return *process.mappings;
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
    child->started_at = fork.time;
    if (parent->mappings && parent->mappings->is_known()) {
        child->mappings = std::make_unique<MappingTracker>(parent->mappings->forked(fork.pid));
        child->complete_since = parent->complete_since;
        child->objects.blocks = parent->objects.blocks;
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
    fresh->started_at = fresh->complete_since = comm.time;
    fresh->mappings = std::make_unique<MappingTracker>(context_, comm.pid, true);
    fresh->objects.blocks.know_past();
    displace(comm.pid, comm.time);
    current_[comm.pid] = std::move(fresh);
}

void ProcessTable::on_exit(const perf::Exit& exit) {
    TrackedProcess* process = find(exit.pid);
    if (process == nullptr || process->ended_at) return;
    // A setuid program gets an exit record as it starts, when the kernel takes its events away.
    if (probe_ != nullptr && process->threads_are_known && process->mappings &&
        process->mappings->is_empty()) {
        leaderless_.insert(process->key);
        return;
    }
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
    } else if (probe_ != nullptr) {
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
        const auto stat = probe_->stat(key.pid, {});
        if (stat && !stat->has_exited() &&
            stat->start_ticks == process->start_ticks.value_or(stat->start_ticks))
            return false;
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
    departed_.erase(pid);
    auto entry = current_.extract(pid);
    if (!entry) return;
    if (!entry.mapped()->ended_at) entry.mapped()->ended_at = time;
    set_aside(std::move(entry.mapped()));
}

void ProcessTable::set_aside(std::unique_ptr<TrackedProcess> process) {
    if (!process->activity) return;
    process->mappings.reset();
    process->recent_pages = {};
    retired_.push_back(std::move(process));
}

void ProcessTable::retire(Time now) {
    // A task is sampled for a while after its exit record, as it frees its memory.
    const Time time = now - std::chrono::milliseconds(200);
    end_those_gone(now);
    for (; !ending_.empty() && ending_.front().second < time; ending_.pop_front()) {
        const TrackedProcess* process = find(ending_.front().first);
        if (process == nullptr) continue;
        if (!process->held.empty() || (process->activity && process->activity->is_asking)) return;
        if (process->last_sampled_at >= time) {
            ending_.emplace_back(process->key, now);
            continue;
        }
        const Departed departed{process->key, process->comm, now};
        displace(departed.key.pid, time);
        departed_[departed.key.pid] = departed;
    }
    constexpr size_t kMostDeparted = 16'384;
    if (departed_.size() < kMostDeparted) return;
    const Time middle = (std::exchange(departed_swept_at_, now) + now) / 2;
    absl::erase_if(departed_, [&](const auto& entry) { return entry.second.at <= middle; });
}

bool ProcessTable::any_running() const {
    return std::ranges::any_of(current_, [](const auto& entry) { return !entry.second->ended_at; });
}

}  // namespace numatop
