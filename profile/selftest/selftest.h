#pragma once

#include <string>
#include <vector>

#include "common/os/cpu_model.h"
#include "profile/selftest/event_log.h"
#include "profile/selftest/known_workload.h"
#include "profile/snapshot/counts.h"
#include "profile/source/capabilities.h"
#include "profile/source/live_source.h"

namespace numatop {

// One share, as the workload knows it and as the whole profiler measured it.
struct SelftestCheck {
    std::string figure;
    double expected = 0;
    std::optional<Share> measured;  // absent for too few samples
    double tolerance = 0.03;        // beyond the sampling error
    bool applies = true;            // false for a figure that this machine does not give
    bool is_withheld = false;       // the run's own checks found it wrong

    bool passed() const;
    std::string_view verdict() const;
};

struct SelftestTrial {
    Source source = Source::none;
    std::vector<SelftestCheck> checks;
    SelftestCheck gain;  // from moving the second array, as predicted; nothing is expected yet
    std::vector<Notice> notices;
};

// All that a bug report needs, as far as the test came. It names no host, user or process.
struct SelftestReport {
    os::CpuModel cpu;
    std::string kernel_release;
    os::Topology topology;
    Capabilities capabilities;
    std::optional<KnownWorkload::Plan> plan;
    std::vector<SelftestTrial> trials;
    std::vector<EventLog::Entry> events;
    Status finished;

    bool passed() const;
};

// Each source that this machine offers, the best first.
Result<std::vector<SourceChoice>> sources_to_test(const os::Topology& topology,
                                                  perf::Kernel& kernel);

Result<SelftestTrial> run_selftest_trial(const KnownWorkload& workload,
                                         const KnownWorkload::Plan& plan, SourceChoice source,
                                         Time duration, perf::Kernel& kernel);

// Moves the second array home, and gives the share of the workload's CPU time that this saved.
Result<double> measure_gain(const KnownWorkload& workload, const KnownWorkload::Plan& plan,
                            Time duration);

}  // namespace numatop
