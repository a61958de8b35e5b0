// Findings about the kernel's own handling of memory, from its counters. Each costs the remote
// accesses that it causes, and the kernel's work.

#include "common/base/text.h"
#include "profile/findings/rules.h"
#include "profile/findings/wording.h"

namespace numatop::findings {
namespace {

// The kernel's work is not measured by cause. This order of magnitude serves only for ranking.
constexpr double kSecondsPerPage = 3e-6;
// 1 MiB a second, in pages of 4 KiB.
constexpr double kLeastPagesPerSecond = 256;

double amount_of(std::optional<uint64_t> counter) {
    return static_cast<double>(counter.value_or(0));
}

class MachineJudge {
public:
    MachineJudge(const Snapshot& snapshot, const Nodes& nodes, const Causes& causes)
        : snapshot_(snapshot), nodes_(nodes), causes_(causes), machine_(snapshot.machine) {}

    std::vector<Finding> judge() const {
        std::vector<Finding> found;
        const NodeState* roomy = roomiest_node();
        const bool zone_reclaim = roomy && is_reclaiming_by_zone();
        if (zone_reclaim) found.push_back(describe_zone_reclaim(*roomy));
        for (const NodeState& node : machine_.nodes) {
            if (roomy && is_out_of_memory(node, zone_reclaim)) {
                found.push_back(describe_full_node(node, *roomy));
            }
        }
        if (is_thrashing()) found.push_back(describe_thrashing());
        return found;
    }

private:
    double rate(std::optional<uint64_t> counter) const {
        return snapshot_.duration > Time{} ? amount_of(counter) / seconds(snapshot_.duration) : 0;
    }

    void set_cost(Finding& finding, double pages, std::span<const Flow> remote) const {
        const double remote_cost = cost_of(nodes_, remote);
        finding.cost = kSecondsPerPage * pages + remote_cost;
        std::string line;
        if (!remote.empty()) {
            line = explain_cost(remote_cost, seconds_in(remote), "CPU time on remote memory");
        }
        if (pages > 0) {
            line +=
                fmt::format("{} an assumed {:.0f} µs for each of {:.0f} pages and faults",
                            line.empty() ? "the cost is" : ", and", kSecondsPerPage * 1e6, pages);
        }
        if (!line.empty()) finding.evidence.push_back(std::move(line));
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

    static std::string name_free_memory(const NodeState& node) {
        const auto cache = node.memory.file_pages;
        return fmt::format("node {} has {} free of {}{}", raw(node.id),
                           format_size(*node.memory.free), format_size(*node.memory.total),
                           cache ? fmt::format(", and {} of page cache", format_size(*cache)) : "");
    }

    bool is_reclaiming_by_zone() const {
        return machine_.settings.zone_reclaim_mode.value_or(0) != 0 &&
               rate(machine_.counters.direct_reclaimed_pages) +
                       rate(machine_.counters.zone_reclaim_failures) >=
                   kLeastPagesPerSecond;
    }

    Finding describe_zone_reclaim(const NodeState& roomy) const {
        const os::SystemCounters& counters = machine_.counters;
        Finding finding{
            .kind = "zone-reclaim",
            .text = fmt::format("Zone reclaim evicts page cache while node {} has {} free",
                                raw(roomy.id), format_size(*roomy.memory.free)),
            .evidence = {fmt::format("vm.zone_reclaim_mode is {}",
                                     *machine_.settings.zone_reclaim_mode),
                         fmt::format("allocating threads reclaim {:.0f} pages a second themselves, "
                                     "and fail to {:.0f} times a second",
                                     rate(counters.direct_reclaimed_pages),
                                     rate(counters.zone_reclaim_failures)),
                         name_free_memory(roomy)},
            .advice =
                "Turn it off: for most programs, and for any that rely on the page cache, a "
                "remote page is far cheaper than reading it from disk again. To make it "
                "last, put the setting in /etc/sysctl.d.",
            .command = "sysctl -w vm.zone_reclaim_mode=0"};
        set_cost(
            finding,
            amount_of(counters.direct_reclaimed_pages) + amount_of(counters.zone_reclaim_failures),
            {});
        return finding;
    }

    // Page cache fills every busy node in time. That matters only once allocations suffer.
    bool is_out_of_memory(const NodeState& node, bool zone_reclaim) const {
        if (!has_cpus(node) || !nodes_.is_full(node.id)) return false;
        if (!nodes_.has_room(node.id, 0)) return true;
        return !zone_reclaim &&
               rate(node.counters.spilled_out) + rate(machine_.counters.swapped_out_pages) >=
                   kLeastPagesPerSecond;
    }

    Finding describe_full_node(const NodeState& node, const NodeState& roomy) const {
        const os::SystemCounters& counters = machine_.counters;
        Finding finding{
            .kind = "node-full",
            .text = fmt::format("Node {} is out of memory while node {} has {} free", raw(node.id),
                                raw(roomy.id), format_size(*roomy.memory.free)),
            .evidence = {name_free_memory(node), name_free_memory(roomy)},
            .advice = nodes_.has_room(node.id, 0)
                          ? "Page cache fills it, so new memory lands on other nodes. Run the jobs "
                            "that read large files under numactl --interleave=all, or cap their "
                            "cache with MemoryHigh=."
                          : fmt::format("Move some programs to node {}. Start one that needs more "
                                        "than a node under numactl --interleave=all, so that it "
                                        "fills all nodes evenly.",
                                        raw(roomy.id)),
            .needs_restart = true};
        double pages = 0;
        for (const auto& [counter, what] :
             {std::pair(node.counters.spilled_out, "meant for it are placed on other nodes"),
              std::pair(counters.swapped_out_pages, "are swapped out"),
              std::pair(counters.direct_reclaimed_pages, "are reclaimed by stalled threads")}) {
            if (rate(counter) < 1) continue;
            finding.evidence.push_back(
                fmt::format("{:.0f} pages a second {}", rate(counter), what));
            pages += amount_of(counter);
        }
        const Flows spilled =
            flows_where(causes_.remote, [&](const Flow& flow) { return flow.home == node.id; });
        set_cost(finding, pages, spilled);
        // So that it ranks above a program's finding about the very same accesses.
        finding.cost += kSecondsPerPage;
        return finding;
    }

    // Pages that move once, to their only user, are the balancer doing its job.
    bool is_thrashing() const {
        const os::SystemCounters& counters = machine_.counters;
        if (machine_.settings.numa_balancing.value_or(0) == 0) return false;
        if (rate(counters.pages_migrated) < 4 * kLeastPagesPerSecond) return false;
        if (amount_of(counters.hint_faults_local) >= 0.9 * amount_of(counters.hint_faults)) {
            return false;
        }
        return snapshot_.measurement.source == Source::none ||
               samples_in(causes_.homeless) >= kFewestSamples;
    }

    Finding describe_thrashing() const {
        const os::SystemCounters& counters = machine_.counters;
        const double faults = amount_of(counters.hint_faults);
        Finding finding{
            .kind = "autonuma-thrashing",
            .text = fmt::format("Automatic NUMA balancing keeps moving pages, {:.0f} a second",
                                rate(counters.pages_migrated)),
            .evidence = {fmt::format("{:.0f} hinting faults a second, {} of them on remote pages",
                                     rate(counters.hint_faults),
                                     percent(1 - amount_of(counters.hint_faults_local) / faults))},
            .advice =
                "Pages that several nodes use have no right place, and each fault and move "
                "stalls a thread. Turn the balancer off; or, to spare only one program, "
                "start it under numactl with --membind or --interleave.",
            .command = "sysctl -w kernel.numa_balancing=0"};
        if (!causes_.homeless.empty()) {
            const std::array user{parts_by(causes_.homeless, &Flow::process).front().key};
            finding.evidence.push_back(fmt::format("{} uses the same memory from several nodes",
                                                   name_processes(snapshot_, user)));
        }
        set_cost(finding, faults + amount_of(counters.pages_migrated), causes_.homeless);
        return finding;
    }

    const Snapshot& snapshot_;
    const Nodes& nodes_;
    const Causes& causes_;
    const Machine& machine_;
};

}  // namespace

std::vector<Finding> find_machine_problems(const Snapshot& snapshot, const Nodes& nodes,
                                           const Causes& causes) {
    return MachineJudge(snapshot, nodes, causes).judge();
}

}  // namespace numatop::findings
