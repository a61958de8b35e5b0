#include "profile/snapshot/query.h"

#include <tuple>

namespace numatop {

Counts sum_tallies(const Process& process, const TallyFilter& filter) {
    Counts counts;
    for (const Tally& tally : process.tallies) {
        if (filter.admits(tally.key)) counts.add(tally);
    }
    return counts;
}

std::vector<Group<ThreadIndex>> by_thread(const Process& process, const TallyFilter& filter) {
    return group_tallies(process, filter, [](const TallyKey& key) { return key.thread; });
}

std::vector<Group<RegionIndex>> by_region(const Process& process, const TallyFilter& filter) {
    return group_tallies(process, filter, [](const TallyKey& key) { return key.region; });
}

std::vector<Group<NodeId>> by_cpu_node(const Process& process, const TallyFilter& filter) {
    return group_tallies(process, filter, [](const TallyKey& key) { return key.cpu_node; });
}

std::vector<Group<NodeId>> by_memory_node(const Process& process, const TallyFilter& filter) {
    return group_tallies(process, filter, [](const TallyKey& key) { return key.memory_node; });
}

std::vector<Group<NodePair>> by_node_pair(const Process& process, const TallyFilter& filter) {
    return group_tallies(process, filter, [](const TallyKey& key) {
        return NodePair{key.cpu_node, key.memory_node};
    });
}

std::vector<Group<FunctionId>> by_function(const Code& code, const Process& process,
                                           const TallyFilter& filter) {
    return group_tallies(process, filter,
                         [&](const TallyKey& key) { return code.leaf_function(key.stack); });
}

std::vector<Group<StackId>> by_chain(const Code& code, const Process& process,
                                     const TallyFilter& filter) {
    std::vector<Group<StackId>> chains;
    absl::flat_hash_map<std::pair<std::vector<FunctionId>, StackEnd>, size_t> positions;
    std::pair<std::vector<FunctionId>, StackEnd> chain;
    for (const auto& [stack, counts] :
         group_tallies(process, filter, [](const TallyKey& key) { return key.stack; })) {
        chain.first.clear();
        for (const FrameId frame : code.frames_of(stack)) {
            chain.first.push_back(code[frame].function);
        }
        chain.second = code[stack].end;
        const auto [it, is_new] = positions.try_emplace(chain, chains.size());
        if (is_new) chains.push_back({stack, {}});
        chains[it->second].counts += counts;
    }
    std::ranges::stable_sort(chains, ranks_before, &Group<StackId>::counts);
    return chains;
}

std::vector<const Process*> ranked_processes(const Snapshot& snapshot) {
    std::vector<const Process*> ranked;
    ranked.reserve(snapshot.processes.size());
    for (const Process& process : snapshot.processes) ranked.push_back(&process);
    std::ranges::sort(ranked, {}, [](const Process* process) {
        return std::tuple(-process->counts.remote_weight, ~process->counts.samples,
                          -process->cpu.total(), process->key);
    });
    return ranked;
}

}  // namespace numatop
