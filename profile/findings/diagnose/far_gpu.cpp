// DMA is not sampled, so this rests on where a process may run, where it ran, and where its
// pages are.
#include "profile/findings/diagnose/diagnose.h"

namespace numatop::findings {
namespace {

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

    std::optional<Problem> judge() const {
        const auto is_placed = [&](const gpu::Agent* agent) {
            return snapshot_.machine.topology.find(agent->numa_node) != nullptr;
        };
        if (agents_.empty() || !std::ranges::all_of(agents_, is_placed)) return std::nullopt;
        const FarGpu far{agents_.front(), far_threads(), far_memory(), ran_enough()};
        if (!far.worst().is_most()) return std::nullopt;

        // A process that mostly waits for its GPU is slowed while the GPU works.
        const double busy = far.agent->busy_share.value_or(0) * seconds(snapshot_.duration);
        const double affected = far.worst().share() * std::max(process_.cpu.total(), busy);
        return Problem{.kind = FindingKind::far_gpu,
                       .details = far,
                       .processes = {&process_},
                       .seconds = affected};
    }

private:
    // Within a socket, firmware states 12 between memory controllers, as between the quadrants of
    // an EPYC, and 11 between nodes that share one.
    bool is_far_from(const gpu::Agent& agent, NodeId node) const {
        constexpr int kLeastFarDistance = 12;
        const os::Topology& topology = snapshot_.machine.topology;
        const NodeId from = nodes_.home(agent.numa_node), to = nodes_.home(node);
        const os::Locality locality = topology.locality(from, to);
        return locality == os::Locality::other_socket ||
               (locality == os::Locality::same_socket &&
                topology.distance(from, to) >= kLeastFarDistance);
    }

    void count(NodeId node, double amount, FarPart& part) const {
        if (node == kNoNode || amount <= 0) return;
        part.total += amount;
        const bool is_far = std::ranges::all_of(
            agents_, [&](const gpu::Agent* agent) { return is_far_from(*agent, node); });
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

    const Snapshot& snapshot_;
    const Nodes& nodes_;
    const Process& process_;
    std::vector<const gpu::Agent*> agents_;
};

}  // namespace

// The remedy also places the process's own memory, so this explains the whole process.
void find_far_gpus(Diagnosis& diagnosis) {
    for (const Process& process : diagnosis.snapshot.processes) {
        if (auto problem = GpuUser(diagnosis.snapshot, diagnosis.nodes, process).judge()) {
            diagnosis.problems.push_back(*std::move(problem));
            diagnosis.explained.insert(&process);
        }
    }
}

}  // namespace numatop::findings
