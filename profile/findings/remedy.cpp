#include "profile/findings/remedy.h"

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "profile/findings/commands.h"

namespace numatop::findings {
namespace {

class Planner {
public:
    Planner(const Snapshot& snapshot, const Nodes& nodes, const Case& found)
        : snapshot_(snapshot), nodes_(nodes), case_(found), first_(*found.processes.front()) {
        // A remedy moves whole processes, so it must also suit their accesses that are local now.
        for (const Process* process : found.processes) {
            append_flows(snapshot, nodes, *process, flows_);
            if (!process->exited) running_.push_back(process);
        }
        homes_ = main_nodes(flows_, &Flow::home);
        sources_ = main_nodes(found.flows, &Flow::memory);
    }

    Remedy plan() const {
        if (homes_.size() > 1) return for_several_nodes();
        const NodeId home = homes_.front();
        if (!may_allocate_on(snapshot_, first_, home)) return widen_cpuset(home);
        if (running_.empty()) return restart_on(home);
        // Threads move at no cost, and new pages then follow them even under a policy. But where
        // the user has pinned them, it is the memory that is in the wrong place.
        const bool has_room = nodes_.has_room(home, bytes_to_move());
        if (has_policy() || !is_pinned_to(home) || !has_room) {
            if (auto remedy = move_threads_to_memory()) return *remedy;
        }
        if (has_room) return move_memory_to(home);
        return {.advice = fmt::format("Node {} has no room for this memory. Free memory there, or "
                                      "restart the program on a node that has room.",
                                      raw(home)),
                .needs_restart = true};
    }

private:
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

    Remedy widen_cpuset(NodeId home) const {
        Remedy remedy{.advice = fmt::format(
                          "Let its cpuset take memory from node {}, and move the pages there. To "
                          "make it last, set that where the cpuset comes from: AllowedMemoryNodes= "
                          "in systemd, --cpuset-mems in Docker, the Memory Manager in Kubernetes.",
                          raw(home))};
        if (!first_.cgroup) return remedy;
        const os::Cgroup& cgroup = snapshot_.cgroups[*first_.cgroup];
        if (cgroup.cpuset_directory.empty()) return remedy;
        // The cgroup's other processes may run on any of its CPUs.
        const auto memory = cgroup.cpus.empty() ? homes_ : nodes_.homes_of(cgroup.cpus);
        remedy.command = in_turn({fmt::format("echo {} > {}", format_id_list(memory),
                                              shell_word(cgroup.cpuset_directory + "/cpuset.mems")),
                                  running_.empty() ? "" : migrate_pages(running_, sources_, home)});
        return remedy;
    }

    // A file's pages outlive the process, and would be found in the same place again.
    std::string evict_file() const {
        if (case_.cause != Cause::page_cache) return {};
        const std::string& path = parts_by(case_.flows, &Flow::mapping).front().key->name;
        if (!path.starts_with('/') || path.ends_with(" (deleted)")) return {};
        return fmt::format("dd if={} iflag=nocache count=0", shell_word(path));
    }

    Remedy restart_on(NodeId node) const {
        return {.advice = fmt::format("Start it again, with its arguments, with threads and memory "
                                      "on node {}.",
                                      raw(node)),
                .command = in_turn({evict_file(), start_on_node(first_, node)}),
                .needs_restart = true};
    }

    std::optional<Remedy> move_threads_to_memory() const {
        const auto memory = parts_by(flows_, &Flow::memory).front();
        if (memory.share < kDominantShare || !fits_on(memory.key)) return std::nullopt;
        if (!std::ranges::binary_search(sources_, memory.key)) return std::nullopt;
        return Remedy{.advice = fmt::format(
                          "Run the threads on node {0}, where the memory is and CPUs are "
                          "free. To make it last, start it under numactl --cpunodebind={0}.",
                          raw(memory.key)),
                      .command = pin_processes(running_, nodes_.cpus_at(memory.key, first_))};
    }

    Remedy move_memory_to(NodeId home) const {
        const auto cpus = nodes_.cpus_at(home, first_);
        const bool pin = !cpus.empty() && (homes_.size() > 1 || !is_pinned_to(home));
        return {
            .advice = fmt::format(
                "{0} the pages to node {1}; the program may pause while they move. {2} start "
                "it under numactl --cpunodebind={1} --preferred={1}.",
                pin ? "Pin the threads and move" : "Move", raw(home),
                has_policy() ? "New pages still follow its policy until you" : "To make it last,"),
            .command = in_turn({pin ? pin_processes(running_, cpus) : "",
                                migrate_pages(running_, sources_, home)})};
    }

    // For threads that each use memory of their own, on another node than they run on.
    std::optional<Remedy> move_each_thread() const {
        constexpr size_t kMostThreads = 32;
        const auto thread_of = [](const Flow& flow) { return &(*flow.process)[flow.thread]; };
        std::vector<std::string> commands;
        std::vector<LoadShift> shifts;
        double cured = 0;
        for (const auto& part : parts_by(case_.flows, thread_of)) {
            if (commands.size() == kMostThreads) break;
            const Flows own =
                flows_where(flows_, [&](const Flow& flow) { return thread_of(flow) == part.key; });
            const Process& process = *own.front().process;
            const auto memory = parts_by(own, &Flow::memory).front();
            const auto cpus = nodes_.cpus_at(memory.key, process);
            if (process.exited || memory.share < kDominantShare || cpus.empty()) continue;
            if (raw(part.key->tid) <= 0) continue;  // the row of threads folded together
            commands.push_back(pin_thread(part.key->tid, cpus));
            for (const auto& [from, time] : part.key->cpu.nodes) {
                shifts.push_back({from, memory.key, time});
            }
            cured += part.seconds;
        }
        if (2 * cured < seconds_in(case_.flows) || !nodes_.can_absorb(shifts)) return std::nullopt;
        return Remedy{.advice = "Run each thread on the node that holds its memory.",
                      .command = in_turn(commands)};
    }

    Remedy for_several_nodes() const {
        const NodeId busiest = parts_by(flows_, &Flow::home).front().key;
        const bool fits = may_allocate_on(snapshot_, first_, busiest) && fits_on(busiest);
        if (running_.empty()) {
            if (fits) return restart_on(busiest);
        } else {
            if (auto remedy = move_threads_to_memory()) return *remedy;
            if (auto remedy = move_each_thread()) return *remedy;
            const bool has_room = nodes_.has_room(busiest, bytes_to_move());
            if (has_room && (fits || case_.cause == Cause::slow_tier)) {
                return fits ? gather_on(busiest) : leave_tier_for(busiest);
            }
        }
        return {
            .advice = fmt::format(
                "It needs the CPUs of several nodes. Give each node its own share of the data "
                "and the threads. If every thread needs all of it, start it under numactl "
                "--interleave={}: as many accesses stay remote, but no one node serves them all.",
                format_id_list(homes_)),
            .needs_restart = true};
    }

    Remedy gather_on(NodeId node) const {
        Remedy remedy = move_memory_to(node);
        remedy.command = in_turn({pin_processes(running_, nodes_.cpus_at(node, first_)),
                                  migrate_pages(running_, {kNoNode}, node)});
        return remedy;
    }

    Remedy leave_tier_for(NodeId node) const {
        return {
            .advice = fmt::format("Move the pages to node {}, which uses them most.", raw(node)),
            .command = migrate_pages(running_, sources_, node)};
    }

    const Snapshot& snapshot_;
    const Nodes& nodes_;
    const Case& case_;
    const Process& first_;
    Flows flows_;
    std::vector<const Process*> running_;
    std::vector<NodeId> homes_;    // where its threads run
    std::vector<NodeId> sources_;  // where the misplaced pages are
};

}  // namespace

Remedy plan_remedy(const Snapshot& snapshot, const Nodes& nodes, const Case& found) {
    return Planner(snapshot, nodes, found).plan();
}

}  // namespace numatop::findings
