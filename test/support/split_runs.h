#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Profiling test/workloads/split, and setting the report beside what it timed itself.
namespace numatop::test {

struct SampleCounts {
    double samples = 0, local = 0, remote = 0, cached = 0, kernel = 0, unknown = 0;
};

struct SplitRun {
    std::string command;
    double a_seconds = 0, b_seconds = 0;  // as the workload timed them
    SampleCounts process, a, b;
    std::optional<double> remote_share;
    double other_socket_share = 0, cpuless_share = 0;  // of the remote weight

    double true_b_share() const { return b_seconds / (a_seconds + b_seconds); }
    double sampled_b_share() const { return b.samples / (a.samples + b.samples); }
};

// Runs the commands in turn under one `numatop report OPTIONS`. In them, `split` is the workload.
// `launcher` is a command that starts numatop, such as setpriv. Throws if any of it fails.
std::vector<SplitRun> profile_splits(const std::string& options,
                                     const std::vector<std::string>& commands,
                                     const std::string& launcher = "");

}  // namespace numatop::test
