#pragma once

#include <string>
#include <vector>

#include "common/os/topology.h"
#include "common/perf/kernel.h"
#include "profile/snapshot/notice.h"

namespace numatop {

struct Capability {
    std::string name;
    std::string gives;
    Status status;  // the error has the cause and the remedy
};

struct Capabilities {
    std::string cpu_name;
    // False for another machine's sysfs, whose events can be described but not opened.
    bool tried = true;
    std::vector<Capability> sources;
    std::vector<Notice> notices;
};

// What can be measured here, by this user. `kernel` is null for another machine's sysfs.
Capabilities find_capabilities(const os::Root& root, const os::Topology& topology,
                               perf::Kernel* kernel);

}  // namespace numatop
