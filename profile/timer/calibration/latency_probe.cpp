// Each node with CPUs gets a thread, which times a chase through flushed lines on every node with
// memory. The threads run at once, each in lines of its own, so many nodes take no longer than few.

#include <numa.h>
#include <numaif.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "common/base/log.h"
#include "common/os/process_pages.h"
#include "profile/timer/calibration/calibration.h"
#include "profile/timer/calibration/flushed_chain.h"

namespace numatop {
namespace {

using timer::FlushedChain;
using timer::ProbePages;
using Bitmask = std::unique_ptr<bitmask, decltype(&numa_bitmask_free)>;

constexpr size_t kMostPagesEach = 64, kMostPagesInAll = 2048, kRounds = 15;
// A thread that has not had a CPU by then is left behind.
constexpr Time kLatencyDeadline = std::chrono::milliseconds(50);
// Below this, the flush did nothing, as under an emulator.
constexpr double kLeastMissNs = 20;

// With zone_reclaim_mode, a node that is nearly full reclaims rather than turn to another.
bool has_room(NodeId node) {
    constexpr uint64_t kLeastFree = 32 << 20;
    const os::NodeMemory memory = os::read_node_memory({}, node);
    const bool reclaims = os::read_memory_settings({}).zone_reclaim_mode.value_or(0) != 0;
    return memory.free >= std::max(kLeastFree, reclaims ? memory.total.value_or(0) / 10 : 0);
}

// The node is only preferred, since binding would reclaim from a full one.
bool place_on(NodeId node, std::span<std::byte> pages) {
    const Bitmask mask(numa_allocate_nodemask(), numa_bitmask_free);
    numa_bitmask_setbit(mask.get(), raw(node));
    if (!has_room(node) ||
        ::mbind(pages.data(), pages.size(), MPOL_PREFERRED, mask->maskp, mask->size + 1, 0) != 0) {
        return false;
    }
    std::vector<VirtualAddress> addresses;
    for (size_t at = 0; at < pages.size(); at += ProbePages::kBytesEach) {
        pages[at] = {};
        addresses.push_back(VirtualAddress{reinterpret_cast<uintptr_t>(&pages[at])});
    }
    const auto nodes = os::query_page_nodes(ThreadId{}, addresses);
    return nodes && std::ranges::count(*nodes, node) == std::ssize(addresses);
}

bool run_on(const os::Node& node) {
    const Bitmask cpus(numa_allocate_cpumask(), numa_bitmask_free);
    for (const CpuId cpu : node.cpus) numa_bitmask_setbit(cpus.get(), raw(cpu));
    return numa_sched_setaffinity(0, cpus.get()) == 0;
}

// What a miss takes beyond a hit, which also takes out the time to read the clock.
double time_misses(const FlushedChain& chain) {
    chain.chase();  // fills the TLB
    chain.flush();
    const Time start = monotonic_now();
    chain.chase();
    const Time missed = monotonic_now();
    chain.chase();
    const Time extra = (missed - start) - (monotonic_now() - missed);
    return static_cast<double>(extra.count()) / static_cast<double>(chain.length());
}

// Shared with the threads, which may outlive the wait for them.
struct LatencyProbe {
    struct Target {
        Target(NodeId node, size_t page_count) : node(node), pages(page_count) {}
        NodeId node;
        ProbePages pages;
    };
    std::deque<Target> targets;
    size_t line_bytes = 0;

    std::mutex mutex;
    std::condition_variable finished;
    size_t running = 0;
    std::vector<NodeLatency> results;

    // The targets take turns, so that all meet the same load on the machine.
    std::vector<NodeLatency> measure_from(NodeId from, size_t lane) const {
        std::vector<FlushedChain> chains;
        chains.reserve(targets.size());
        for (const Target& target : targets)
            chains.emplace_back(target.pages.bytes(), lane, line_bytes);
        std::vector<std::array<double, kRounds>> times(chains.size());
        for (size_t turn = 0; turn < kRounds * chains.size(); ++turn) {
            const size_t target = (turn + lane) % chains.size();
            times[target][turn / chains.size()] = time_misses(chains[target]);
        }
        std::vector<NodeLatency> row;
        for (size_t i = 0; i < chains.size(); ++i) {
            std::ranges::sort(times[i]);
            row.push_back({from, targets[i].node, times[i][kRounds / 2]});
        }
        return row;
    }

    void report(const std::vector<NodeLatency>& row) {
        const std::lock_guard lock(mutex);
        results.insert(results.end(), row.begin(), row.end());
        --running;
        finished.notify_one();
    }
};

}  // namespace

std::vector<NodeLatency> measure_latencies(const os::Topology& topology) {
    const size_t lanes = ProbePages::kBytesEach / topology.units.line_bytes;
    if (!FlushedChain::kIsSupported || topology.nodes.empty()) return {};
    const Time start = monotonic_now();
    const auto probe = std::make_shared<LatencyProbe>();
    probe->line_bytes = topology.units.line_bytes;
    const bool is_alone = topology.nodes.size() == 1;
    for (const os::Node& node : topology.nodes) {
        if (!node.has_memory()) continue;
        const size_t count = std::min(kMostPagesEach, kMostPagesInAll / topology.nodes.size());
        const auto pages = probe->targets.emplace_back(node.id, count).pages.bytes();
        if (pages.empty() || (!is_alone && !place_on(node.id, pages))) probe->targets.pop_back();
    }
    if (probe->targets.empty()) return {};
    if (is_alone) probe->results = probe->measure_from(topology.nodes[0].id, 0);

    std::unique_lock lock(probe->mutex);
    for (const os::Node& node : topology.nodes) {
        if (is_alone || node.cpus.empty() || probe->running == lanes) continue;
        std::thread([probe, node, lane = probe->running++] {
            probe->report(run_on(node) ? probe->measure_from(node.id, lane)
                                       : std::vector<NodeLatency>{});
        }).detach();
    }
    probe->finished.wait_for(lock, start + kLatencyDeadline - monotonic_now(),
                             [&] { return probe->running == 0; });
    std::vector<NodeLatency> results = probe->results;
    log_detail("calibration: timed {} pairs of nodes in {:.1f} ms", results.size(),
               1000 * seconds(monotonic_now() - start));
    for (const NodeLatency& entry : results)
        log_detail("calibration: node {} to {}: {:.0f} ns", raw(entry.from), raw(entry.to),
                   entry.ns);
    const bool flushes = std::ranges::all_of(
        results, [](const NodeLatency& entry) { return entry.ns >= kLeastMissNs; });
    return flushes ? results : std::vector<NodeLatency>{};
}

}  // namespace numatop
