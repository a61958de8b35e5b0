#include "profile/run/advice_facts.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/os/mounts.h"
#include "common/os/process_status.h"
#include "profile/snapshot/query.h"

namespace numatop {
namespace {

// For each interval. They go to the processes with the most remote accesses.
constexpr size_t kMostThreadsRead = 1024, kMostMountTablesRead = 8;

// By the table of mounts alone: a look at the file itself could hang on its server.
bool is_evictable_in(const std::vector<os::Mount>& mounts, const Region& file) {
    const os::Mount* holder = nullptr;
    for (const os::Mount& mount : mounts) {
        const bool holds =
            mount.directory == "/" || (file.name + "/").starts_with(mount.directory + "/");
        if (holds && (!holder || mount.directory.size() >= holder->directory.size()))
            holder = &mount;
    }
    constexpr std::string_view kInMemory[] = {"tmpfs", "ramfs", "hugetlbfs", "devtmpfs", "rootfs"};
    return holder && holder->device == file.backing->device &&
           std::ranges::count(kInMemory, holder->type) == 0;
}

class FactReader {
public:
    explicit FactReader(const os::Root& root) : root_(root) {}

    void describe_threads(Process& process) {
        const ProcessId pid = process.key.pid;
        const auto is_main = [&](const Thread& thread) { return raw(thread.tid) == raw(pid); };
        if (process.threads.size() == 1 && is_main(process.threads.front())) return;
        if (const auto status = os::read_process_status(root_, pid);
            status && status->task != pid) {
            process.live_thread = ThreadId{raw(status->task)};
        }
        for (const Thread& thread : process.threads) {
            if (threads_read_++ >= kMostThreadsRead) break;
            const auto stat = os::read_thread_stat(root_, pid, thread.tid);
            if (stat && stat->runnable) ++process.runnable_threads;
        }
    }

    void describe_files(Process& process) {
        const int32_t task = process.live_thread ? raw(*process.live_thread) : raw(process.key.pid);
        std::optional<std::vector<os::Mount>> theirs;
        for (const auto& [index, counts] : by_region(process)) {
            if (index == kNoRegion || counts.remote == 0) continue;
            Region& file = process.regions[raw(index)];
            const bool is_file =
                file.kind == RegionKind::file || file.kind == RegionKind::cached_file;
            if (!is_file || !file.backing || file.name.ends_with(" (deleted)") ||
                !file.name.starts_with('/'))
                continue;
            if (!ours_) ours_ = os::read_mounts(root_, "self");
            if (is_evictable_in(*ours_, file)) {
                file.evictable_path = file.name;
                continue;
            }
            if (!theirs && !process.exited && tables_read_++ < kMostMountTablesRead) {
                theirs = os::read_mounts(root_, std::to_string(task));
            }
            if (theirs && is_evictable_in(*theirs, file)) {
                file.evictable_path = fmt::format("/proc/{}/root{}", task, file.name);
            }
        }
    }

    // Widening a level would give an overruled cgroup below it the node that it names, and no
    // other. The kernel would move all its pages there. Only those on our own path are seen to
    // first.
    void rule_out_unsafe_levels(os::Cgroup& cgroup) {
        const std::vector<os::CpusetLevel> path = cgroup.cpuset_levels;
        for (os::CpusetLevel& level : cgroup.cpuset_levels) {
            if (level.file.empty()) continue;
            const std::string directory =
                root_.path(level.file.substr(1, level.file.rfind('/') - 1));
            const auto [it, is_new] = overruled_.try_emplace(directory);
            if (is_new) it->second = os::overruled_cpusets_from(directory);
            const bool is_safe = std::ranges::all_of(it->second, [&](const std::string& file) {
                return std::ranges::any_of(path, [&](auto& own) {
                    return !own.file.empty() && file == root_.path(own.file.substr(1));
                });
            });
            if (!is_safe) level.file.clear();
        }
    }

private:
    std::map<std::string, std::vector<std::string>> overruled_;  // by directory
    const os::Root& root_;
    std::optional<std::vector<os::Mount>> ours_;
    size_t threads_read_ = 0, tables_read_ = 0;
};

}  // namespace

void add_advice_facts(const os::Root& root, Snapshot& snapshot) {
    if (!snapshot.has_remote()) return;
    FactReader reader(root);
    std::set<uint32_t> seen;
    for (const Process* ranked : ranked_processes(snapshot)) {
        Process& process = snapshot.processes[ranked - snapshot.processes.data()];
        if (raw(process.key.pid) <= 0 || (process.counts.remote == 0 && process.gpus.empty()))
            continue;
        if (!process.exited) reader.describe_threads(process);
        reader.describe_files(process);
        if (!process.cgroup || !seen.insert(*process.cgroup).second) continue;
        os::Cgroup& cgroup = snapshot.cgroups[*process.cgroup];
        const bool is_confined =
            std::ranges::any_of(snapshot.machine.topology.nodes, [&](auto& node) {
                return node.has_memory() &&
                       !std::ranges::binary_search(cgroup.memory_nodes, node.id);
            });
        if (is_confined) reader.rule_out_unsafe_levels(cgroup);
    }
}

}  // namespace numatop
