#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

struct CgroupMount {
    std::string top;        // the cgroup that is mounted
    std::string directory;  // absolute
    bool unified = false;   // v2
    std::string options;    // on v1, its controllers among them

    bool has_option(std::string_view option) const;
};

std::vector<CgroupMount> read_cgroup_mounts(const Root& root);

// The directory of a cgroup as a user names it: by that directory, by its path in a hierarchy, by a
// line of /proc/PID/cgroup, or by a last part such as redis.service that only one cgroup has.
Result<std::string> find_cgroup_directory(const Root& root, std::string_view typed);

// On v2, a cgroup that names none of its parent's nodes gets them all. These are the cpuset.mems
// files of such cgroups, at or below the directory.
std::vector<std::string> overruled_cpusets_from(const std::string& directory);

// Those in the cgroups below it too.
std::vector<ProcessId> processes_in_cgroup(const std::string& directory);

}  // namespace numatop::os
