#include "profile/run/process_scanner.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "common/os/process_status.h"

namespace numatop {
namespace {

constexpr size_t kFactsPerCall = 32;

// The CPU time used since the last scan, if there was one.
std::optional<double> advance(std::optional<double>& scanned, const os::TaskStat& stat) {
    const std::optional<double> before = std::exchange(scanned, stat.cpu_seconds);
    return before ? std::optional(stat.cpu_seconds - *before) : std::nullopt;
}

void scale(CpuTime& time, double factor) {
    for (NodeSeconds& entry : time.nodes) entry.seconds *= factor;
}

}  // namespace

void ProcessScanner::scan(const Admits& admits) {
    used_.clear();
    for (TrackedProcess* process : processes_.all()) {
        if (!process->ended_at && raw(process->key.pid) > 0) check(*process);
    }
    for (const ProcessId pid : os::list_processes(root_)) {
        if (processes_.find(pid) == nullptr && admits(pid)) processes_.add(pid);
    }
}

void ProcessScanner::check(TrackedProcess& process) {
    const auto stat = os::read_process_stat(root_, process.key.pid);
    const bool is_another = stat && process.start_ticks && process.start_ticks != stat->start_ticks;
    if (!stat || stat->has_exited() || is_another) return processes_.end(process, monotonic_now());
    process.comm = stat->comm;
    process.start_ticks = stat->start_ticks;
    process.thread_count = stat->threads;
    const double used = advance(process.scanned_cpu_seconds, *stat).value_or(0);
    if (used <= 0) return;
    used_[process.key] = {nodes_.node_of(stat->last_cpu), used};
    process.active();
}

void ProcessScanner::add_cpu_time(Snapshot& snapshot, bool to_sampled) {
    for (Process& process : snapshot.processes) {
        const auto used = used_.find(process.key);
        if (used == used_.end()) continue;
        const double sampled = process.cpu.total(), seconds = used->second.seconds;
        if (sampled == 0) {
            process.cpu.nodes = {used->second};
        } else if (to_sampled && seconds > sampled) {
            // The time in the kernel is shared among nodes and threads as the sampled time is.
            scale(process.cpu, seconds / sampled);
            for (Thread& thread : process.threads) scale(thread.cpu, seconds / sampled);
        }
    }
}

void ProcessScanner::add_thread_cpu_time(Process& process) {
    TrackedProcess* tracked = processes_.find(process.key);
    if (tracked == nullptr || !process.threads.empty()) return;
    CpuTime by_node;
    for (const ThreadId tid : os::list_threads(root_, process.key.pid)) {
        const auto stat = os::read_thread_stat(root_, process.key.pid, tid);
        if (!stat) continue;
        const double used = advance(tracked->threads[tid].scanned_cpu_seconds, *stat).value_or(0);
        tracked->threads[tid].comm = stat->comm;
        if (used <= 0) continue;
        const NodeId node = nodes_.node_of(stat->last_cpu);
        process.threads.push_back({.tid = tid, .comm = stat->comm, .cpu = {{{node, used}}}});
        by_node.add(node, used);
    }
    if (!by_node.nodes.empty()) process.cpu = std::move(by_node);
}

void ProcessScanner::read_facts(std::optional<Time> max_age) {
    const Time now = monotonic_now();
    std::vector<std::pair<double, TrackedProcess*>> due;
    for (TrackedProcess* each : processes_.all()) {
        TrackedProcess& process = *each;
        if (!process.activity || raw(process.key.pid) <= 0) continue;
        const ProcessFacts* facts = process.facts.get();
        const bool is_stale =
            facts != nullptr && (!process.ended_at || facts->read_at == Time{}) &&
            (facts->read_from != process.key || (max_age && now - facts->read_at >= *max_age));
        if (facts == nullptr || is_stale) {
            // The busiest first, but those that have waited long get their turn.
            const double waited = facts != nullptr ? seconds(now - facts->read_at) : 60;
            due.emplace_back(-waited * (process.activity->cpu.total() + 1e-3), &process);
        }
    }
    // A fresh reader sees changed cpusets.
    if (!due.empty() && (!cgroups_ || now - cgroups_made_at_ >= max_age.value_or(Time::max()))) {
        cgroups_.emplace(root_);
        cgroups_made_at_ = now;
    }
    std::ranges::sort(due);
    size_t read = 0;
    for (const auto& [urgency, process] : due) {
        // One that has ended only borrows its parent's.
        if (process->ended_at || read++ < kFactsPerCall) read_facts_of(*process);
    }
}

void ProcessScanner::read_facts_of(TrackedProcess& process) {
    const ProcessId pid = process.key.pid;
    ProcessFacts facts{.read_from = process.key, .read_at = monotonic_now()};
    if (auto status =
            process.ended_at ? fail("it has ended") : os::read_process_status(root_, pid)) {
        facts.executable =
            root_.read_link(fmt::format("proc/{}/exe", raw(status->task))).value_or("");
        facts.allowed_cpus = std::move(status->allowed_cpus);
        facts.allowed_nodes = std::move(status->allowed_nodes);
        if (auto cgroup = cgroups_->read(status->task)) facts.cgroup = *std::move(cgroup);
    } else if (process.facts && process.facts->cgroup) {
        return;
    } else if (TrackedProcess* parent = processes_.find(process.parent);
               parent != nullptr && parent != &process) {
        if (!parent->facts && !parent->ended_at &&
            parent->key.generation < process.key.generation) {
            read_facts_of(*parent);
        }
        if (parent->facts) facts.cgroup = parent->facts->cgroup;
    }
    if (facts.executable.empty() && process.facts) facts.executable = process.facts->executable;
    process.facts = std::make_shared<const ProcessFacts>(std::move(facts));
}

void ProcessScanner::add_idle_threads(Process& process) {
    TrackedProcess& tracked = *processes_.find(process.key);
    absl::flat_hash_set<ThreadId> listed;
    for (const Thread& thread : process.threads) listed.insert(thread.tid);
    const std::vector<ThreadId> threads = os::list_threads(root_, process.key.pid);
    for (const ThreadId tid : threads) {
        if (listed.contains(tid)) continue;
        process.threads.push_back({.tid = tid, .comm = processes_.thread_of(tracked, tid).comm});
    }
    if (!threads.empty()) process.thread_count = threads.size();
}

}  // namespace numatop
