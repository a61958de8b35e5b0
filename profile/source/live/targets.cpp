#include "profile/source/live/targets.h"

#include <sys/stat.h>

#include <map>

#include "common/os/cgroup_directory.h"
#include "common/os/process_status.h"

namespace numatop::live {
namespace {

// A process that may not be traced belongs to root in /proc.
std::vector<ProcessId> own_processes(const os::Root& root) {
    std::vector<ProcessId> pids = os::list_processes(root);
    std::erase_if(pids, [&](ProcessId pid) {
        struct stat status{};
        return ::stat(root.path(fmt::format("proc/{}/stat", raw(pid))).c_str(), &status) != 0 ||
               status.st_uid != ::geteuid();
    });
    return pids;
}

}  // namespace

Targets::Targets(os::Root root, std::vector<ProcessId> pids, std::string cgroup_directory)
    : root_(std::move(root)),
      named_(std::move(pids)),
      cgroup_directory_(std::move(cgroup_directory)) {}

void Targets::note(const perf::Record& record) {
    if (const auto* fork = std::get_if<perf::Fork>(&record)) {
        threads_.insert(fork->tid);
        if (fork->pid == fork->parent_pid) return;
        settled_.insert(fork->pid);
        if (is_in_family(fork->parent_pid)) family_.insert(fork->pid);
        if (includes(fork->parent_pid)) wanted_.insert(fork->pid);
    } else if (const auto* exit = std::get_if<perf::Exit>(&record)) {
        threads_.erase(exit->tid);
        if (raw(exit->tid) != raw(exit->pid)) return;
        settled_.erase(exit->pid);
        family_.erase(exit->pid);
        std::erase(named_, exit->pid);  // or its number, once reused, would name another
    } else if (const auto* comm = std::get_if<perf::Comm>(&record)) {
        threads_.insert(comm->tid);  // a thread that calls exec takes its leader's id
    }
}

void Targets::list_processes() {
    const std::vector<ProcessId> pids = by_name_ ? named_
                                        : cgroup_directory_.empty()
                                            ? own_processes(root_)
                                            : os::processes_in_cgroup(cgroup_directory_);
    wanted_ = {pids.begin(), pids.end()};
}

void Targets::remove_cpus_in_use(std::vector<CpuId>& cpus) const {
    for (const ProcessId pid : by_name_ ? family_ : wanted_) {
        for (const ThreadId thread : os::list_threads(root_, pid)) {
            if (cpus.empty()) return;
            // A thread has an entry of its own in /proc, though none is listed.
            const auto status = os::read_process_status(root_, ProcessId{raw(thread)});
            if (!status) continue;
            std::erase_if(cpus, [&](CpuId cpu) {
                return std::ranges::binary_search(status->allowed_cpus, cpu);
            });
        }
    }
}

std::vector<ThreadId> Targets::named_threads() const {
    std::vector<ThreadId> threads;
    for (const ProcessId pid : named_)
        std::ranges::copy(os::list_threads(root_, pid), std::back_inserter(threads));
    std::ranges::sort(threads);
    return threads;
}

// A thread shows in /proc before its fork record is read. To give it events besides those it has
// inherited would count it twice, so it must have gone unannounced for two looks.
std::vector<ThreadId> Targets::take_newcomers() {
    std::multimap<double, ThreadId, std::greater<>> by_cpu_time;
    absl::flat_hash_set<ThreadId> unannounced;
    for (const ProcessId pid : wanted_) {
        if (settled_.contains(pid)) continue;
        bool complete = true;
        for (const ThreadId thread : os::list_threads(root_, pid)) {
            if (threads_.contains(thread)) continue;
            complete = false;
            if (!unannounced_ || unannounced_->contains(thread)) {
                const auto stat = os::read_thread_stat(root_, pid, thread);
                by_cpu_time.emplace(stat ? stat->cpu_seconds : 0, thread);
            } else {
                unannounced.insert(thread);
            }
        }
        if (complete) settled_.insert(pid);
    }
    std::vector<ThreadId> newcomers;
    newcomers.reserve(by_cpu_time.size());
    for (const auto& [cpu_time, thread] : by_cpu_time) newcomers.push_back(thread);
    threads_.insert(newcomers.begin(), newcomers.end());
    unannounced_ = std::move(unannounced);
    return newcomers;
}

}  // namespace numatop::live
