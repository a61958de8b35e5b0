#include "profile/snapshot/query.h"

#include <tuple>

namespace numatop {
namespace {

// Hashes and compares stacks by the functions that they pass through.
struct SameFunctions {
    const Code* code;

    size_t operator()(StackId stack) const {
        size_t hash = 0;
        for (const FrameId frame : code->frames_of(stack))
            hash = absl::HashOf(hash, (*code)[frame].function);
        return hash;
    }
    bool operator()(StackId left, StackId right) const {
        const auto function_of = [this](FrameId frame) { return (*code)[frame].function; };
        return (*code)[left].end == (*code)[right].end &&
               std::ranges::equal(code->frames_of(left), code->frames_of(right), {}, function_of,
                                  function_of);
    }
};

}  // namespace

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

// There may be a million stacks, so they are read in the order of the tallies, which is close to
// their order in memory, and only small keys are hashed and sorted.
std::vector<Group<StackId>> by_chain(const Code& code, const Process& process,
                                     const TallyFilter& filter) {
    std::vector<Group<StackId>> stacks;
    absl::flat_hash_map<StackId, uint32_t> positions(process.tallies.size());
    for (const Tally& tally : process.tallies) {
        if (!filter.admits(tally.key)) continue;
        const auto [it, is_new] = positions.try_emplace(tally.key.stack, stacks.size());
        if (is_new) stacks.push_back({tally.key.stack, {}});
        stacks[it->second].counts.add(tally);
    }
    const auto place_of = [](const Counts& counts, StackId stack) {
        return std::tuple(rank_of(counts), stack);
    };
    using Place = decltype(place_of({}, {}));

    // Each chain is summed into its first stack, and remembers the rank of its best.
    std::vector<std::pair<Place, Counts*>> chains;
    absl::flat_hash_map<StackId, uint32_t, SameFunctions, SameFunctions> chain_of(
        stacks.size(), SameFunctions{&code}, SameFunctions{&code});
    for (auto& [stack, counts] : stacks) {
        const auto [it, is_new] = chain_of.try_emplace(stack, chains.size());
        if (is_new) {
            chains.emplace_back(place_of(counts, stack), &counts);
            continue;
        }
        auto& [best, sum] = chains[it->second];
        best = std::min(best, place_of(counts, stack));
        *sum += counts;
    }
    for (auto& [rank, sum] : chains) rank = place_of(*sum, std::get<StackId>(rank));
    std::ranges::sort(chains);
    std::vector<Group<StackId>> ranked;
    ranked.reserve(chains.size());
    for (const auto& [rank, sum] : chains) ranked.push_back({std::get<StackId>(rank), *sum});
    return ranked;
}

std::vector<const Process*> ranked_processes(const Snapshot& snapshot) {
    std::vector<const Process*> ranked;
    ranked.reserve(snapshot.processes.size());
    for (const Process& process : snapshot.processes) ranked.push_back(&process);
    std::ranges::sort(ranked, {}, [](const Process* process) {
        return std::tuple(rank_of(process->counts), -process->cpu.total(), process->key);
    });
    return ranked;
}

}  // namespace numatop
