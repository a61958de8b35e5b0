#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/os/cgroup_directory.h"
#include "common/os/root.h"

namespace numatop::os {

// The nodes that one cgroup lets itself and those below it take memory from.
struct CpusetLevel {
    std::string file;  // that sets them; empty where we cannot write it, or not safely
    std::vector<NodeId> nodes;
    bool operator==(const CpusetLevel&) const = default;
};

struct Cgroup {
    std::string path;  // within its hierarchy: /system.slice/redis.service
    std::string name;  // as people call it: redis.service, docker:3f2a9c1b04de
    // The effective cpuset; empty where unknown.
    std::vector<CpuId> cpus;
    std::vector<NodeId> memory_nodes;
    std::vector<CpusetLevel> cpuset_levels;  // from the top down, without those that only inherit
    bool operator==(const Cgroup&) const = default;
};

// Reads the cgroups of many processes, each cgroup once. It never reads one again, so make a new
// reader to see changed cpusets.
class CgroupReader {
public:
    explicit CgroupReader(Root root);

    // On cgroup v1, v2 or both.
    Result<Cgroup> read(ProcessId pid);

private:
    Cgroup describe(std::string_view membership) const;
    void read_cpuset(std::string_view path, const CgroupMount& mount, Cgroup& cgroup) const;

    Root root_;
    std::optional<CgroupMount> cpuset_mount_;
    std::map<std::string, Cgroup> by_membership_;
};

}  // namespace numatop::os
