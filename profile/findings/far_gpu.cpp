// DMA is not sampled, so this rests on where a process may run, where it ran, and where its
// pages are.
#include "common/base/text.h"
#include "profile/findings/commands.h"
#include "profile/findings/rules.h"
#include "profile/findings/wording.h"

namespace numatop::findings {
namespace {

// Of a process's CPU time or memory, the part on other sockets than its GPUs.
struct FarPart {
    std::vector<NodeId> nodes;
    double amount = 0, total = 0;

    double share() const { return total > 0 ? amount / total : 0; }
    bool is_most() const { return share() > 0.5; }
};

class GpuUser {
public:
    GpuUser(const Snapshot& snapshot, const Nodes& nodes, const Process& process)
        : snapshot_(snapshot), nodes_(nodes), process_(process) {
        // The runtime opens every agent that it can see; only some get queues or memory.
        const bool has_queues =
            std::ranges::any_of(process.gpus, [](auto& use) { return use.queues > 0U; });
        for (const gpu::AgentUse& use : process.gpus) {
            if (has_queues ? use.queues.value_or(0) == 0 : use.vram_bytes.value_or(0) == 0)
                continue;
            const auto it = std::ranges::find(snapshot.machine.gpus, use.agent, &gpu::Agent::id);
            if (it != snapshot.machine.gpus.end()) agents_.push_back(&*it);
        }
    }

    std::optional<Finding> judge() const {
        const auto is_placed = [&](const gpu::Agent* agent) {
            return snapshot_.machine.topology.find(agent->numa_node) != nullptr;
        };
        if (agents_.empty() || !std::ranges::all_of(agents_, is_placed)) return std::nullopt;
        const FarPart threads = far_threads();
        const FarPart memory = far_memory();
        if (!threads.is_most() && !memory.is_most()) return std::nullopt;

        const gpu::Agent& agent = *agents_.front();
        const FarPart& worst = threads.is_most() ? threads : memory;
        const std::string_view what = !memory.is_most()    ? "threads"
                                      : !threads.is_most() ? "memory"
                                                           : "threads and memory";
        // A process that mostly waits for its GPU is slowed while the GPU works.
        const double affected = std::max(
            process_.cpu.total(), agent.busy_share.value_or(0) * seconds(snapshot_.duration));
        Finding finding{.kind = "far-gpu",
                        .process = process_.key,
                        .text = fmt::format("{} uses GPU {} ({}) on node {}, but has its {} on {}",
                                            name_processes(snapshot_, self()), raw(agent.id),
                                            agent.target.empty() ? agent.pci_address : agent.target,
                                            raw(agent.numa_node), what, name_nodes(worst.nodes)),
                        .evidence = evidence(threads, memory),
                        .cost = affected * worst.share() *
                                nodes_.distance_factor(worst.nodes.front(), agent.numa_node)};
        finding.evidence.push_back(
            explain_cost(finding.cost, affected * worst.share(), "CPU or GPU work from afar"));
        prescribe(nodes_.home(agent.numa_node), memory, finding);
        return finding;
    }

private:
    std::array<const Process*, 1> self() const { return {&process_}; }

    void count(NodeId node, double amount, FarPart& part) const {
        if (node == kNoNode || amount <= 0) return;
        part.total += amount;
        const bool is_far = std::ranges::all_of(agents_, [&](const gpu::Agent* agent) {
            return snapshot_.machine.topology.locality(nodes_.home(agent->numa_node),
                                                       nodes_.home(node)) ==
                   os::Locality::other_socket;
        });
        if (!is_far) return;
        part.amount += amount;
        part.nodes.push_back(node);
    }

    bool ran_enough() const {
        constexpr double kLeastCpuSeconds = 0.05;
        return process_.cpu.total() >= kLeastCpuSeconds;
    }

    FarPart far_threads() const {
        FarPart allowed;
        for (const NodeId node : nodes_.homes_of(process_.allowed_cpus)) count(node, 1, allowed);
        if (!ran_enough()) return allowed.share() == 1 ? allowed : FarPart{};
        FarPart ran;
        for (const auto& [node, time] : process_.cpu.nodes) count(node, time, ran);
        return ran;
    }

    FarPart far_memory() const {
        FarPart part;
        if (!process_.residency) return part;
        for (const auto& [node, bytes] : process_.residency->nodes) {
            count(node, static_cast<double>(bytes), part);
        }
        return part;
    }

    std::vector<std::string> evidence(const FarPart& threads, const FarPart& memory) const {
        std::vector<std::string> lines;
        if (ran_enough()) {
            lines.push_back(percent(threads.share()) + " of its CPU time is on another socket");
        }
        if (!process_.allowed_cpus.empty()) {
            lines.push_back("it may run on CPUs " + format_id_list(process_.allowed_cpus));
        }
        if (memory.total > 0) {
            lines.push_back(fmt::format("{} of its {} of memory is on another socket",
                                        percent(memory.share()),
                                        format_size(static_cast<uint64_t>(memory.total))));
        }
        lines.emplace_back("transfers to and from the GPU are not sampled");
        return lines;
    }

    void prescribe(NodeId node, const FarPart& memory, Finding& finding) const {
        const auto cpus = nodes_.cpus_at(node, process_);
        if (cpus.empty() || !may_allocate_on(snapshot_, process_, node)) {
            finding.advice = fmt::format(
                "Its cpuset keeps it from node {}. Give it CPUs and memory there, or give it a GPU "
                "of its own socket with ROCR_VISIBLE_DEVICES.",
                raw(node));
            finding.needs_restart = true;
            return;
        }
        finding.advice = fmt::format(
            "Run it on the GPU's node. Buffers that are pinned for DMA cannot move: for those, "
            "start it under numactl --cpunodebind={0} --preferred={0}.",
            raw(node));
        finding.needs_restart = process_.exited;
        if (process_.exited) {
            finding.command = start_on_node(process_, node);
            return;
        }
        const auto from = memory.total > 0 ? memory.nodes : std::vector{kNoNode};
        finding.command = in_turn(
            {pin_processes(self(), cpus), from.empty() ? "" : migrate_pages(self(), from, node)});
    }

    const Snapshot& snapshot_;
    const Nodes& nodes_;
    const Process& process_;
    std::vector<const gpu::Agent*> agents_;
};

}  // namespace

std::vector<Finding> find_far_gpus(const Snapshot& snapshot, const Nodes& nodes,
                                   Explained& explained) {
    std::vector<Finding> found;
    for (const Process& process : snapshot.processes) {
        if (auto finding = GpuUser(snapshot, nodes, process).judge()) {
            found.push_back(std::move(*finding));
            explained.processes.insert(&process);
        }
    }
    return found;
}

}  // namespace numatop::findings
