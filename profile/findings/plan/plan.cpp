#include "profile/findings/plan/plan.h"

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
        homes_ = main_nodes(flows_, &Flow::home);
        sources_ = main_nodes(found.flows, &Flow::memory);
    }

    Plan plan() const {
        if (homes_.size() > 1) return for_several_nodes();
        const NodeId home = homes_.front();
        if (!may_allocate_on(snapshot_, first_, home)) return widen_cpuset(home);
        if (running_.empty()) return restart_on(home);
        // Threads move at no cost, and new pages then follow them even under a policy. But where
        // the user has pinned them, it is the memory that is in the wrong place.
        const bool has_room = nodes_.has_room(home, bytes_to_move());
        if (has_policy() || !is_pinned_to(home) || !has_room) {
            if (auto plan = move_threads_to_memory()) return *plan;
        }
        if (!has_room) return on(home, {}, Obstacle::no_room);
        return move_memory_to(home, sources_, !is_pinned_to(home));
    }

    Plan plan(const FarGpu& far) const {
        const NodeId node = nodes_.home(far.agent->numa_node);
        const auto cpus = nodes_.cpus_at(node, first_);
        if (cpus.empty() || !may_allocate_on(snapshot_, first_, node)) {
            return on(node, {}, Obstacle::cpuset);
        }
        if (running_.empty()) return restart_on(node);
        if (far.memory.total == 0) return move_memory_to(node, {kNoNode}, true);
        return far.memory.nodes.empty() ? on(node, {PinThreads{node, cpus}})
                                        : move_memory_to(node, far.memory.nodes, true);
    }

private:
    Plan on(NodeId node, std::vector<Action> actions, Obstacle obstacle = Obstacle::none) const {
        return {std::move(actions), node, obstacle, running_, homes_};
    }

    bool has_policy() const {
        return std::ranges::any_of(case_.flows,
                                   [](const Flow& flow) { return names_nodes(flow.policy()); });
    }

    // Also where its affinity is unknown, so that no affinity is overwritten unseen.
    bool is_pinned_to(NodeId home) const {
        return std::ranges::all_of(nodes_.homes_of(first_.allowed_cpus),
                                   [&](NodeId node) { return node == home; });
    }

    // Of one process, since the others may map the same pages. 0 where unknown.
    uint64_t bytes_to_move() const {
        uint64_t bytes = 0;
        if (!first_.residency) return bytes;
        for (const NodeBytes& resident : first_.residency->nodes) {
            if (std::ranges::binary_search(sources_, resident.node)) bytes += resident.bytes;
        }
        return bytes;
    }

    bool fits_on(NodeId node) const {
        std::vector<LoadShift> shifts;
        double demand = 0;
        for (const Process* process : case_.processes) {
            for (const auto& [from, time] : process->cpu.nodes)
                shifts.push_back({from, node, time});
            demand += process->cpu.total();
        }
        constexpr double kTimingSlack = 1.1;
        const auto cpus = static_cast<double>(nodes_.cpus_at(node, first_).size());
        return cpus > 0 && demand <= kTimingSlack * cpus * seconds(snapshot_.duration) &&
               nodes_.can_absorb(shifts);
    }

    Plan widen_cpuset(NodeId home) const {
        Plan plan = on(home, {}, Obstacle::cpuset);
        if (!first_.cgroup) return plan;
        const os::Cgroup& cgroup = snapshot_.cgroups[*first_.cgroup];
        if (cgroup.cpuset_directory.empty()) return plan;
        // The cgroup's other processes may run on any of its CPUs.
        plan.actions.emplace_back(WidenCpuset{
            cgroup.cpuset_directory, cgroup.cpus.empty() ? homes_ : nodes_.homes_of(cgroup.cpus)});
        if (!running_.empty()) plan.actions.emplace_back(MovePages{sources_, home});
        return plan;
    }

    Plan restart_on(NodeId node) const {
        const auto if_present = [](const std::string& path) {
            return path.starts_with('/') && !path.ends_with(" (deleted)") ? path : "";
        };
        Plan plan = on(node, {});
        // A file's pages outlive the process, and would be found in the same place again.
        if (case_.kind == FindingKind::page_cache) {
            const auto path = if_present(parts_by(case_.flows, &Flow::mapping).front().key->name);
            if (!path.empty()) plan.actions.emplace_back(DropFromCache{path});
        }
        plan.actions.emplace_back(Restart{node, if_present(first_.executable)});
        return plan;
    }

    std::optional<Plan> move_threads_to_memory() const {
        const auto memory = parts_by(flows_, &Flow::memory).front();
        if (memory.share < kDominantShare || !fits_on(memory.key)) return std::nullopt;
        if (!std::ranges::binary_search(sources_, memory.key)) return std::nullopt;
        return on(memory.key, {PinThreads{memory.key, nodes_.cpus_at(memory.key, first_)}});
    }

    Plan move_memory_to(NodeId node, const std::vector<NodeId>& from, bool with_threads) const {
        const auto cpus = nodes_.cpus_at(node, first_);
        if (!with_threads || cpus.empty()) return on(node, {MovePages{from, node}});
        return on(node, {PinThreads{node, cpus}, MovePages{from, node}});
    }

    // For threads that each use memory of their own, on another node than they run on.
    std::optional<Plan> move_each_thread() const {
        constexpr size_t kMostThreads = 32;
        PinEachThread pins;
        std::vector<LoadShift> shifts;
        double cured = 0;
        for (const auto& part : parts_by(case_.flows, &Flow::user)) {
            if (pins.threads.size() == kMostThreads) break;
            const Flows own =
                flows_where(flows_, [&](auto& flow) { return flow.user() == part.key; });
            const Process& process = *own.front().process;
            const auto memory = parts_by(own, &Flow::memory).front();
            const auto cpus = nodes_.cpus_at(memory.key, process);
            if (process.exited || memory.share < kDominantShare || cpus.empty()) continue;
            if (raw(part.key->tid) <= 0) continue;  // the row of threads folded together
            pins.threads.emplace_back(part.key, PinThreads{memory.key, cpus});
            for (const auto& [from, time] : part.key->cpu.nodes) {
                shifts.push_back({from, memory.key, time});
            }
            cured += part.seconds;
        }
        if (2 * cured < seconds_in(case_.flows) || !nodes_.can_absorb(shifts)) return std::nullopt;
        return on(kNoNode, {pins});
    }

    Plan for_several_nodes() const {
        const NodeId busiest = parts_by(flows_, &Flow::home).front().key;
        const bool fits = may_allocate_on(snapshot_, first_, busiest) && fits_on(busiest);
        if (running_.empty()) {
            if (fits) return restart_on(busiest);
        } else {
            if (auto plan = move_threads_to_memory()) return *plan;
            if (auto plan = move_each_thread()) return *plan;
            if (nodes_.has_room(busiest, bytes_to_move()) &&
                (fits || case_.kind == FindingKind::slow_tier)) {
                return fits ? move_memory_to(busiest, {kNoNode}, true)
                            : on(kNoNode, {MovePages{sources_, busiest}});
            }
        }
        return on(kNoNode, {}, Obstacle::needs_several_nodes);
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
    case FindingKind::autonuma_thrashing: return {{SetSysctl{"kernel.numa_balancing", 0}}};
    default: return {};
    }
}

}  // namespace numatop::findings
