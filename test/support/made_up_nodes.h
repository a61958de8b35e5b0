#pragma once

#include <functional>

#include "profile/run/live_run.h"

namespace numatop::test {

// This machine's real cores and samples, on two nodes that it does not have.
struct MadeUpNodes {
    // It is asked only about pages that exist, at the moment that the kernel would have been.
    std::function<NodeId(VirtualAddress)> node_of_page;
    // The CPUs below this are node 0's, and the others node 1's.
    int first_cpu_of_node_1 = 1;
    int distance = 20;

    os::Topology topology() const;
    std::unique_ptr<LiveRun> start(LiveOptions options) const;

    // One process and its children for `length`, as one snapshot without findings or residency.
    Snapshot profile(pid_t pid, Time length, SamplingOptions sampling = {}) const;
};

}  // namespace numatop::test
