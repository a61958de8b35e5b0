#include "profile/source/live/targets.h"

#include <sys/stat.h>

#include "common/os/cgroup_directory.h"

namespace numatop::live {
namespace {

// A process that may not be traced belongs to root in /proc.
std::vector<ProcessId> own_processes(const os::Root& root) {
    std::vector<ProcessId> pids;
    for (const int pid : root.list_numbered("proc", "")) {
        struct stat status{};
        if (::stat(root.path(fmt::format("proc/{}/stat", pid)).c_str(), &status) == 0 &&
            status.st_uid == ::geteuid()) {
            pids.push_back(ProcessId{pid});
        }
    }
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
        if (includes(fork->parent_pid)) wanted_.insert(fork->pid);
    } else if (const auto* exit = std::get_if<perf::Exit>(&record)) {
        threads_.erase(exit->tid);
        if (raw(exit->tid) != raw(exit->pid)) return;
        settled_.erase(exit->pid);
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

// A thread shows in /proc before its fork record is read. To give it events besides those it has
// inherited would count it twice, so it must have gone unannounced for two looks.
std::vector<ThreadId> Targets::take_newcomers() {
    std::vector<ThreadId> newcomers;
    absl::flat_hash_set<ThreadId> unannounced;
    for (const ProcessId pid : wanted_) {
        if (settled_.contains(pid)) continue;
        bool complete = true;
        for (const int number : root_.list_numbered(fmt::format("proc/{}/task", raw(pid)), "")) {
            const ThreadId thread{number};
            if (threads_.contains(thread)) continue;
            complete = false;
            if (!unannounced_ || unannounced_->contains(thread)) {
                newcomers.push_back(thread);
            } else {
                unannounced.insert(thread);
            }
        }
        if (complete) settled_.insert(pid);
    }
    threads_.insert(newcomers.begin(), newcomers.end());
    unannounced_ = std::move(unannounced);
    return newcomers;
}

}  // namespace numatop::live
