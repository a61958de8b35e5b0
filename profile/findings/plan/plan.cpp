#include "profile/findings/plan/plan.h"

#include <set>

#include "profile/findings/plan/room.h"

namespace numatop::findings {
namespace {

class Planner {
public:
    Planner(const Snapshot& snapshot, const Nodes& nodes, const Problem& found)
        : snapshot_(snapshot), nodes_(nodes), case_(found), first_(*found.processes.front()) {
        // A remedy moves whole processes, so it must also suit their accesses that are local now.
        for (const Process* process : found.processes) {
            append_flows(snapshot, nodes, *process, flows_);
            if (!process->exited) running_.push_back(process);
        }
        // A command for the few that happen to run now would not cure a stream of short processes.
        if (mostly([](const Flow& flow) { return flow.process->exited; })) running_.clear();
        homes_ = main_nodes(flows_, &Flow::home);
        sources_ = main_nodes(found.flows, &Flow::memory);
    }

    Plan plan() const {
        // migratepages moves only what a running process maps.
        const bool outlives = running_.empty() && case_.kind == FindingKind::page_cache;
        if (outlives ||
            (mostly(&Flow::is_unmapped) && !has_policy() && is_allowed_on(homes_.front())))
            return for_unmapped_pages();
        if (homes_.size() > 1) return for_several_nodes();
        const NodeId home = homes_.front();
        // Threads move at no cost, and new pages then follow them even under a policy. But where
        // the user has pinned them, it is the memory that is in the wrong place.
        const bool stays_put =
            running_.empty() ? has_own_policy() : has_policy() || !is_pinned_to(home);
        if (stays_put || lack_of_memory_on(home, sources_) != Obstacle::none) {
            if (auto plan = move_threads_to_memory()) return *plan;
        }
        return move_memory_to(home, sources_, !is_pinned_to(home) && fits_on(home));
    }

    Plan plan(const FarGpu& far) const {
        const NodeId node = nodes_.home(far.agent->numa_node);
        if (nodes_.cpus_at(node, first_).empty() || !may_allocate_on(snapshot_, first_, node)) {
            return on(node, {}, Obstacle::cpuset);
        }
        if (!fits_on(node)) return on(node, {}, Obstacle::no_cpus);
        if (far.memory.total > 0 && far.memory.nodes.empty()) return move_threads_to(node);
        return move_memory_to(node, far.memory.total > 0 ? far.memory.nodes : std::vector{kNoNode},
                              true);
    }

private:
    Plan on(NodeId node, std::vector<Action> actions, Obstacle obstacle = Obstacle::none) const {
        return {std::move(actions), node, obstacle, running_, homes_};
    }

    bool has_policy() const {
        return std::ranges::any_of(case_.flows,
                                   [](const Flow& flow) { return names_nodes(flow.policy()); });
    }

    template <typename Predicate>
    bool mostly(Predicate holds) const {
        return !case_.flows.empty() && parts_by(case_.flows, holds).front().key;
    }
    bool has_own_policy() const { return mostly(&Flow::has_own_policy); }

    // Also where its affinity is unknown, so that no affinity is overwritten unseen.
    bool is_pinned_to(NodeId home) const {
        return std::ranges::all_of(nodes_.homes_of(first_.allowed_cpus),
                                   [&](NodeId node) { return node == home; });
    }

    std::span<const Process* const> movers() const {
        return running_.empty() ? case_.processes : running_;
    }
    bool fits_on(NodeId node) const { return has_cpus_for(snapshot_, nodes_, movers(), node); }
    Obstacle lack_of_memory_on(NodeId node, const std::vector<NodeId>& from) const {
        return lack_of_memory(snapshot_, nodes_, case_, from, node);
    }

    bool is_allowed_on(NodeId node) const {
        return std::ranges::all_of(
            movers(), [&](auto* process) { return may_allocate_on(snapshot_, *process, node); });
    }

    // Every level that would keep the node from a running process, parents first as v1 demands.
    // Absent where one is out of our reach.
    std::optional<WidenCpuset> widen_cpusets_for(NodeId node) const {
        WidenCpuset widen;
        std::set<NodeId> kept{node};
        for (const Process* process : running_) {
            if (may_allocate_on(snapshot_, *process, node)) continue;
            if (!process->cgroup) return std::nullopt;
            const os::Cgroup& cgroup = snapshot_.cgroups[*process->cgroup];
            kept.insert(cgroup.memory_nodes.begin(), cgroup.memory_nodes.end());
            for (const os::CpusetLevel& level : cgroup.cpuset_levels) {
                // On v2, a level that names none of its parent's nodes gets them all. A wider
                // parent would end that and take away nodes in use, so it goes first.
                const bool is_overruled = !std::ranges::includes(level.nodes, cgroup.memory_nodes);
                if (!is_overruled && std::ranges::binary_search(level.nodes, node)) continue;
                if (level.file.empty()) return std::nullopt;
                if (std::ranges::count(widen.files, level.file) > 0) continue;
                widen.files.insert(is_overruled ? widen.files.begin() : widen.files.end(),
                                   level.file);
            }
        }
        widen.nodes.assign(kept.begin(), kept.end());
        return widen.files.empty() ? std::nullopt : std::optional(widen);
    }

    Plan move_threads_to(NodeId node) const {
        if (running_.empty()) return on(node, {Restart{}});
        return on(node, {PinThreads{node, nodes_.cpus_at(node, first_)}});
    }

    // The node whose CPUs have most of the memory of these flows at hand, if there is one.
    std::optional<NodeId> home_of_memory(std::span<const Flow> flows) const {
        const auto part =
            parts_by(flows, [&](const Flow& flow) { return nodes_.home(flow.memory); }).front();
        return part.share >= kDominantShare ? std::optional(part.key) : std::nullopt;
    }

    std::optional<Plan> move_threads_to_memory() const {
        const auto node = home_of_memory(flows_);
        const auto is_there = [&](NodeId source) { return nodes_.home(source) == node; };
        if (!std::ranges::any_of(sources_, is_there) || !fits_on(*node)) return std::nullopt;
        return move_threads_to(*node);
    }

    Plan move_memory_to(NodeId node, const std::vector<NodeId>& from, bool with_threads) const {
        if (const Obstacle lack = lack_of_memory_on(node, from); lack != Obstacle::none)
            return on(node, {}, lack);
        Plan plan = on(node, {}, has_own_policy() ? Obstacle::own_policy : Obstacle::none);
        if (!is_allowed_on(node)) {
            plan.obstacle = Obstacle::cpuset;
            const auto widen = widen_cpusets_for(node);
            if (!widen) return plan;
            plan.actions.emplace_back(*widen);
        }
        if (running_.empty()) {
            plan.actions.emplace_back(Restart{});
            return plan;
        }
        if (with_threads) plan.actions.emplace_back(PinThreads{node, nodes_.cpus_at(node, first_)});
        plan.actions.emplace_back(MovePages{from, node});
        return plan;
    }

    // The threads go to the pages, and take their own memory along.
    std::optional<Plan> join_unmapped_pages() const {
        const auto node = home_of_memory(case_.flows);
        if (!node || !fits_on(*node)) return std::nullopt;
        const Flows left_behind = flows_where(flows_, [&](const Flow& flow) {
            return !flow.is_unmapped() && nodes_.home(flow.memory) != node;
        });
        if (running_.empty() || samples_in(left_behind) == 0) return move_threads_to(*node);
        Plan plan = move_memory_to(*node, main_nodes(left_behind, &Flow::memory), true);
        return plan.obstacle == Obstacle::none ? std::optional(plan) : std::nullopt;
    }

    // The next read then caches them where it runs.
    std::optional<Plan> drop_files_for(NodeId node) const {
        constexpr size_t kMostFiles = 16;
        const auto path_of = [&](const Flow& flow) -> std::string_view {
            const Region* file = flow.mapping();
            // A path that leads through the process has ended with it.
            return file && (!flow.process->exited || file->evictable_path == file->name)
                       ? file->evictable_path
                       : std::string_view();
        };
        DropFromCache drop;
        double covered = 0;
        const Flows named = flows_where(
            case_.flows, [](auto& flow) { return !flow.is_in(RegionKind::kernel_buffer); });
        for (const auto& part : parts_by(named, path_of)) {
            if (part.key.empty() || drop.paths.size() == kMostFiles) continue;
            drop.paths.emplace_back(part.key);
            covered += part.share;
        }
        if (covered < 0.5 || !nodes_.has_room(node, 0)) return std::nullopt;
        Plan plan = on(node, {drop});
        if (running_.empty()) plan.actions.emplace_back(Restart{});
        return plan;
    }

    // Reading a file again from disk has its price, so threads that are free to move go first.
    Plan for_unmapped_pages() const {
        const NodeId home = parts_by(flows_, &Flow::home).front().key;
        const auto joined = join_unmapped_pages();
        if (joined && (homes_.size() > 1 || !is_pinned_to(home))) return *joined;
        if (homes_.size() > 1) return on(kNoNode, {}, Obstacle::no_cpus);
        return drop_files_for(home).value_or(joined.value_or(on(home, {}, Obstacle::stays_cached)));
    }

    // For threads that each use memory of their own, on another node than they run on.
    std::optional<Plan> move_each_thread() const {
        constexpr size_t kMostThreads = 32;
        PinEachThread pins;
        double cured = 0;
        for (const auto& part : parts_by(case_.flows, &Flow::user)) {
            if (pins.threads.size() == kMostThreads) break;
            const Flows own =
                flows_where(flows_, [&](auto& flow) { return flow.user() == part.key; });
            const Process& process = *own.front().process;
            const auto node = home_of_memory(own);
            // A tid of 0 or less is the row of threads folded together.
            if (!node || process.exited || raw(part.key->tid) <= 0) continue;
            const auto cpus = nodes_.cpus_at(*node, process);
            if (cpus.empty()) continue;
            pins.threads.emplace_back(part.key, PinThreads{*node, cpus});
            cured += part.seconds;
        }
        if (2 * cured < seconds_in(case_.flows) || !has_cpus_for(snapshot_, nodes_, pins))
            return std::nullopt;
        // If the others run there already, this gathers the whole program on one node.
        const NodeId node = pins.threads.front().second.node;
        const bool gathers = std::ranges::all_of(flows_, [&](const Flow& flow) {
            const auto pin = std::ranges::find(pins.threads, flow.user(),
                                               [](auto& entry) { return entry.first; });
            return (pin == pins.threads.end() ? flow.home : pin->second.node) == node;
        });
        if (gathers && !fits_on(node)) return std::nullopt;
        return on(kNoNode, {pins});
    }

    Plan for_several_nodes() const {
        if (auto plan = move_threads_to_memory()) return *plan;
        if (auto plan = move_each_thread()) return *plan;
        const NodeId busiest = parts_by(flows_, &Flow::home).front().key;
        if (fits_on(busiest)) return move_memory_to(busiest, {kNoNode}, true);
        if (case_.kind != FindingKind::slow_tier || running_.empty())
            return on(kNoNode, {}, Obstacle::no_cpus);
        Plan plan = move_memory_to(busiest, sources_, false);
        if (plan.obstacle == Obstacle::none) plan.node = kNoNode;
        return plan;
    }

    const Snapshot& snapshot_;
    const Nodes& nodes_;
    const Problem& case_;
    const Process& first_;
    Flows flows_;
    std::vector<const Process*> running_;
    std::vector<NodeId> homes_;    // where its threads run
    std::vector<NodeId> sources_;  // where the misplaced pages are
};

}  // namespace

Plan plan_for(const Snapshot& snapshot, const Nodes& nodes, const Problem& problem) {
    if (const auto* far = std::get_if<FarGpu>(&problem.details)) {
        return Planner(snapshot, nodes, problem).plan(*far);
    }
    if (std::holds_alternative<Misplacement>(problem.details)) {
        return Planner(snapshot, nodes, problem).plan();
    }
    switch (problem.kind) {
    case FindingKind::zone_reclaim: return {{SetSysctl{"vm.zone_reclaim_mode", 0}}};
    case FindingKind::autonuma_thrashing:
        return {{SetSysctl{"kernel.numa_balancing",
                           *snapshot.machine.settings.numa_balancing & ~os::kBalancesNodes}}};
    default: return {};
    }
}

}  // namespace numatop::findings
