#pragma once

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "profile/snapshot/snapshot.h"

namespace numatop::ui {

// Prometheus metrics. Counters sum every interval, so that a scrape at any pace misses nothing;
// gauges are of the last one. The number of series is bounded by the hardware and these limits.
class Metrics : public prometheus::Collectable {
public:
    struct Limits {
        size_t processes = 20;
        size_t cgroups = 100;
    };

    // What a node, a cgroup or a process has used.
    struct Usage {
        Counts counts;
        double cpu_seconds = 0;
    };

    // A cgroup or a process. An interval leaves out those that slept through it, so one that has
    // had series is remembered for a while: a counter that starts again loses what it counted.
    struct Account {
        std::vector<prometheus::ClientMetric::Label> labels, info_labels;
        Usage total;
        std::optional<Time> first_seen;  // as Totals::elapsed
        Time last_seen{};
        // Each pid is new series for Prometheus to store, so only a process that lasts has any.
        bool lasts = false;
        bool had_series = false;
    };

    // Running sums.
    struct Totals {
        Time elapsed{};
        uint64_t intervals = 0;
        bool has_cpu_time = false;  // in any interval
        Quality quality;
        os::SystemCounters system;
        std::map<NodeId, Usage> nodes;
        std::map<NodeId, os::NodeCounters> node_counters;
        std::map<std::string, Account> cgroups;
        std::map<ProcessKey, Account> processes;
    };

    explicit Metrics(Limits limits) : limits_(limits) {}

    // One thread adds; any may collect.
    void add(const Snapshot& interval);
    std::vector<prometheus::MetricFamily> Collect() const override;

private:
    Limits limits_;
    Totals totals_;
    mutable std::mutex mutex_;  // guards families_
    std::vector<prometheus::MetricFamily> families_;
};

}  // namespace numatop::ui
