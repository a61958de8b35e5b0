// Problems in the kernel's own handling of memory, from its counters. Each costs the remote
// accesses that it causes, and the kernel's work.

#include "profile/findings/diagnose/diagnose.h"

namespace numatop::findings {
namespace {

// 1 MiB a second, in pages of 4 KiB.
constexpr double kLeastPagesPerSecond = 256;

double amount_of(std::optional<uint64_t> counter) {
    return static_cast<double>(counter.value_or(0));
}

class MachineJudge {
public:
    explicit MachineJudge(Diagnosis& diagnosis)
        : diagnosis_(diagnosis), nodes_(diagnosis.nodes), machine_(diagnosis.snapshot.machine) {}

    void judge() {
        const os::SystemCounters& counters = machine_.counters;
        const NodeState* roomy = roomiest_node();
        const bool zone_reclaim = roomy && is_reclaiming_by_zone();
        const double reclaimed = amount_of(counters.direct_reclaimed_pages);
        if (zone_reclaim) {
            add(FindingKind::zone_reclaim,
                {.roomy = roomy, .pages = reclaimed + amount_of(counters.zone_reclaim_failures)},
                {});
        }
        for (const NodeState& node : machine_.nodes) {
            if (!roomy || !is_out_of_memory(node, zone_reclaim)) continue;
            const double pages = amount_of(node.counters.spilled_out) +
                                 amount_of(counters.swapped_out_pages) + reclaimed;
            add(FindingKind::node_full, {&node, roomy, pages},
                flows_where(diagnosis_.remote, [&](auto& flow) { return flow.home == node.id; }));
        }
        if (is_thrashing()) {
            add(FindingKind::autonuma_thrashing,
                {.pages = amount_of(counters.hint_faults) + amount_of(counters.pages_migrated)},
                diagnosis_.homeless);
        }
    }

private:
    double rate(std::optional<uint64_t> counter) const {
        return per_second(diagnosis_.snapshot, counter);
    }

    void add(FindingKind kind, KernelWork work, const Flows& remote) {
        diagnosis_.problems.push_back(
            {.kind = kind, .details = work, .flows = remote, .seconds = seconds_in(remote)});
    }

    bool has_cpus(const NodeState& node) const {
        const os::Node* found = machine_.topology.find(node.id);
        return found && !found->cpus.empty();
    }

    // Null unless a quarter of some ordinary node is free.
    const NodeState* roomiest_node() const {
        const NodeState* best = nullptr;
        for (const NodeState& node : machine_.nodes) {
            const uint64_t free = node.memory.free.value_or(0);
            if (!has_cpus(node) || free <= node.memory.total.value_or(UINT64_MAX) / 4) continue;
            if (!best || free > best->memory.free) best = &node;
        }
        return best;
    }

    bool is_reclaiming_by_zone() const {
        return machine_.settings.zone_reclaim_mode.value_or(0) != 0 &&
               rate(machine_.counters.direct_reclaimed_pages) +
                       rate(machine_.counters.zone_reclaim_failures) >=
                   kLeastPagesPerSecond;
    }

    // Page cache fills every busy node in time. That matters only once allocations suffer.
    bool is_out_of_memory(const NodeState& node, bool zone_reclaim) const {
        if (!has_cpus(node) || !nodes_.is_full(node.id)) return false;
        if (!nodes_.has_cache_to_spare(node.id)) return true;
        return !zone_reclaim &&
               rate(node.counters.spilled_out) + rate(machine_.counters.swapped_out_pages) >=
                   kLeastPagesPerSecond;
    }

    // Pages that move once, to their only user, are the balancer doing its job.
    bool is_thrashing() const {
        const os::SystemCounters& counters = machine_.counters;
        if ((machine_.settings.numa_balancing.value_or(0) & os::kBalancesNodes) == 0) return false;
        if (rate(counters.pages_migrated) < 4 * kLeastPagesPerSecond) return false;
        if (amount_of(counters.hint_faults_local) >= 0.9 * amount_of(counters.hint_faults)) {
            return false;
        }
        return diagnosis_.snapshot.measurement.source == Source::none ||
               samples_in(diagnosis_.homeless) >= kFewestSamples;
    }

    Diagnosis& diagnosis_;
    const Nodes& nodes_;
    const Machine& machine_;
};

}  // namespace

void find_machine_problems(Diagnosis& diagnosis) {
    MachineJudge(diagnosis).judge();
}

}  // namespace numatop::findings
