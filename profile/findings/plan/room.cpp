#include "profile/findings/plan/room.h"

#include <absl/container/flat_hash_set.h>

#include <map>
#include <set>

namespace numatop::findings {
namespace {

// Larger pages come from hugetlb pools. The kernel can make a new one up to the second size.
constexpr uint64_t kLargestBasePage = 64 << 10, kLargestPageMadeOnDemand = 4 << 20;
constexpr uint64_t kOrdinaryPages = 0, kUnknownHugePages = UINT64_MAX;

// The bytes that would move, by the size of their pages.
class MovedBytes {
public:
    MovedBytes(const Problem& problem, const std::vector<NodeId>& from, NodeId to)
        : from_(from), to_(to) {
        for (const Flow& flow : problem.flows) misplaced_.insert(flow.mapping());
        any_is_measured_ = std::ranges::any_of(
            problem.processes, [](auto* process) { return process->residency.has_value(); });
        for (const Process* process : problem.processes) add(*process);
        for (const auto& [object, bytes] : shared_) by_page_size[object.second] += bytes;
    }

    std::map<uint64_t, uint64_t> by_page_size;

private:
    using Objects = std::map<std::pair<Backing, uint64_t>, uint64_t>;

    uint64_t bytes_of(const Residency& residency) const {
        uint64_t sum = 0;
        for (const auto& [node, bytes] : residency.nodes) {
            const auto admits = [&, node = node](NodeId source) {
                return source == node || source == kNoNode;
            };
            if (node != to_ && std::ranges::any_of(from_, admits)) sum += bytes;
        }
        return sum;
    }

    // Pages are counted for a few processes only. Of the others, a region may be wholly resident.
    uint64_t bytes_of(const Region& region) const {
        if (region.residency) return bytes_of(*region.residency);
        const bool is_likely_sparse = region.kind == RegionKind::file && any_is_measured_;
        return misplaced_.contains(&region) && !is_likely_sparse ? region.range.size() : 0;
    }

    static uint64_t page_size_of(const Region& region) {
        if (region.page_bytes > kLargestBasePage) return *region.page_bytes;
        return region.kind == RegionKind::hugetlb ? kUnknownHugePages : kOrdinaryPages;
    }

    void add(const Process& process) {
        uint64_t left = process.residency ? bytes_of(*process.residency) : UINT64_MAX;
        Objects objects;
        for (const Region& region : process.regions) {
            if (region.kind == RegionKind::variable) continue;
            const uint64_t bytes = std::min(left, bytes_of(region));
            left -= bytes;
            (region.backing ? objects[{*region.backing, page_size_of(region)}]
                            : by_page_size[page_size_of(region)]) += bytes;
        }
        if (process.residency) by_page_size[kOrdinaryPages] += left;
        for (const auto& [object, bytes] : objects)
            shared_[object] = std::max(shared_[object], bytes);
    }

    const std::vector<NodeId>& from_;
    NodeId to_;
    absl::flat_hash_set<const Region*> misplaced_;
    bool any_is_measured_ = false;
    Objects shared_;  // each moves once, however many map it
};

// The CPUs that some threads need so that they do not wait for each other.
class Appetite {
public:
    explicit Appetite(const Snapshot& snapshot) : duration_(seconds(snapshot.duration)) {}

    // Threads that meet at barriers are all busy at once, and may then all sleep for a while.
    void add(const CpuTime& time) {
        constexpr double kBurstFactor = 4;
        const double share = duration_ > 0 ? time.total() / duration_ : 1;
        load_ += share;
        in_bursts_ += std::clamp(kBurstFactor * share, share, std::max(share, 1.0));
    }
    void add_peak(double threads) { peak_ = std::max(peak_, threads); }

    // Among many threads, bursts even out.
    double cpus() const { return std::max(peak_, std::min(in_bursts_, 2 * load_ + 1)); }

private:
    double duration_, load_ = 0, in_bursts_ = 0, peak_ = 0;
};

double busy_seconds_of(const Machine& machine, const std::vector<CpuId>& cpus) {
    double sum = 0;
    for (const os::Node& node : machine.topology.nodes) {
        if (std::ranges::find_first_of(node.cpus, cpus) == node.cpus.end()) continue;
        const NodeState& state = state_of(machine, node.id);
        if (state.cpu_busy_seconds.size() != node.cpus.size()) {
            sum += state.busy_seconds.value_or(0);
            continue;
        }
        for (size_t index = 0; index < node.cpus.size(); ++index) {
            if (std::ranges::count(cpus, node.cpus[index]) > 0)
                sum += state.cpu_busy_seconds[index];
        }
    }
    return sum;
}

// `moved` is the CPU time of all that the remedy moves, which is not other work.
bool cpus_suffice(const Snapshot& snapshot, const Nodes& nodes, const PinThreads& place,
                  double wanted, const CpuTime& moved) {
    constexpr double kToleratedShare = 0.05, kToleratedCpus = 0.25;
    double others = busy_seconds_of(snapshot.machine, place.cpus);
    for (const auto& [node, time] : moved.nodes) {
        if (nodes.home(node) == place.node) others -= time;
    }
    const auto cpus = static_cast<double>(place.cpus.size());
    const double taken = others > 0 ? others / seconds(snapshot.duration) : 0;
    return cpus > 0 && wanted + taken <= cpus + std::max(kToleratedShare * cpus, kToleratedCpus);
}

}  // namespace

Obstacle lack_of_memory(const Snapshot& snapshot, const Nodes& nodes, const Problem& problem,
                        const std::vector<NodeId>& from, NodeId to) {
    uint64_t ordinary = 0;
    for (auto [page_bytes, bytes] : MovedBytes(problem, from, to).by_page_size) {
        for (const os::HugePagePool& pool : state_of(snapshot.machine, to).huge_page_pools) {
            const bool suits = pool.page_bytes == page_bytes || page_bytes == kUnknownHugePages;
            if (suits) bytes -= std::min(bytes, pool.free_bytes);
        }
        if (bytes > 0 && page_bytes > kLargestPageMadeOnDemand) return Obstacle::no_huge_pages;
        ordinary += bytes;
    }
    return nodes.has_room(to, ordinary) ? Obstacle::none : Obstacle::no_room;
}

bool has_cpus_for(const Snapshot& snapshot, const Nodes& nodes,
                  std::span<const Process* const> processes, NodeId to) {
    Appetite appetite(snapshot);
    CpuTime moved;
    for (const Process* process : processes) {
        double longest = 0, sampled = 0;
        for (const Thread& thread : process->threads) {
            appetite.add(thread.cpu);
            longest = std::max(longest, thread.cpu.total());
            sampled += thread.cpu.total();
        }
        if (sampled == 0) appetite.add(process->cpu);
        appetite.add_peak(process->runnable_threads);
        // It may have lived no longer than its busiest thread ran.
        if (process->exited && longest > 0) appetite.add_peak(sampled / longest);
        for (const auto& [node, time] : process->cpu.nodes) moved.add(node, time);
    }
    // More threads than CPUs queue up here as they would there.
    std::set<NodeId> homes;
    for (const NodeSeconds& entry : moved.nodes) homes.insert(nodes.home(entry.node));
    double cpus_now = 0;
    for (const NodeId home : homes) cpus_now += nodes.cpus_at(home, *processes.front()).size();
    const double wanted = cpus_now > 0 ? std::min(appetite.cpus(), cpus_now) : appetite.cpus();
    return cpus_suffice(snapshot, nodes, {to, nodes.cpus_at(to, *processes.front())}, wanted,
                        moved);
}

bool has_cpus_for(const Snapshot& snapshot, const Nodes& nodes, const PinEachThread& pins) {
    std::map<NodeId, Appetite> appetites;
    CpuTime moved;
    for (const auto& [thread, place] : pins.threads) {
        appetites.try_emplace(place.node, snapshot).first->second.add(thread->cpu);
        for (const auto& [node, time] : thread->cpu.nodes) moved.add(node, time);
    }
    return std::ranges::all_of(pins.threads, [&](const auto& pin) {
        return cpus_suffice(snapshot, nodes, pin.second, appetites.at(pin.second.node).cpus(),
                            moved);
    });
}

}  // namespace numatop::findings
