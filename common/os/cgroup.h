#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

struct Cgroup {
    std::string path;  // within its hierarchy: /system.slice/redis.service
    std::string name;  // as people call it: redis.service, docker:3f2a9c1b04de
    // The effective cpuset; empty where unknown.
    std::vector<CpuId> cpus;
    std::vector<NodeId> memory_nodes;
    std::string cpuset_directory;  // where cpuset.cpus and cpuset.mems are set; may be empty
    bool operator==(const Cgroup&) const = default;
};

// The cgroup that a process is in, on cgroup v1, v2 or both.
Result<Cgroup> read_cgroup_of(const Root& root, ProcessId pid);

}  // namespace numatop::os
