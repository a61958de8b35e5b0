#pragma once

#include <absl/container/flat_hash_set.h>

#include "profile/source/live_source.h"

namespace numatop::live {

// Keeps track of who is to be sampled, where the kernel cannot do so itself.
class Targets {
public:
    // `cgroup_directory` is empty unless a cgroup was asked for.
    Targets(os::Root root, std::vector<ProcessId> pids, std::string cgroup_directory);

    // Follows forks and exits.
    void note(const perf::Record& record);

    // Reads again which processes are wanted: those named, those in the cgroup, or the user's own.
    void list_processes();
    bool includes(ProcessId pid) const { return wanted_.contains(pid); }

    // Removes from `cpus` those on which a listed process, or a child of a named one, may run.
    void remove_cpus_in_use(std::vector<CpuId>& cpus) const;
    bool is_in_family(ProcessId pid) const { return family_.contains(pid); }

    // In order of their ids.
    std::vector<ThreadId> named_threads() const;

    // Threads of the listed processes that neither have events nor have inherited any. From now on
    // they are taken to have some. The busiest come first, in case descriptors run out.
    std::vector<ThreadId> take_newcomers();
    const absl::flat_hash_set<ThreadId>& threads() const { return threads_; }

private:
    os::Root root_;
    std::vector<ProcessId> named_;
    bool by_name_ = !named_.empty();
    std::string cgroup_directory_;
    absl::flat_hash_set<ProcessId> family_{named_.begin(), named_.end()};  // with their children

    absl::flat_hash_set<ProcessId> wanted_;
    absl::flat_hash_set<ProcessId> settled_;  // all their threads have events
    absl::flat_hash_set<ThreadId> threads_;
    std::optional<absl::flat_hash_set<ThreadId>> unannounced_;  // at the previous look
};

}  // namespace numatop::live
