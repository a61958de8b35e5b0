#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "profile/snapshot/snapshot.h"

// Sums of a process's tallies, for views, exports and findings alike.
namespace numatop {

struct TallyFilter {
    std::optional<ThreadIndex> thread;
    std::optional<RegionIndex> region;
    std::optional<ObjectIndex> object;

    bool admits(const TallyKey& key) const {
        return (!thread || *thread == key.thread) && (!region || *region == key.region) &&
               (!object || *object == key.object);
    }
};

template <typename Key>
struct Group {
    Key key;
    Counts counts;
};

// Sums the admitted tallies by `key_of(TallyKey)`. The result is ranked, ties by key.
template <typename KeyOf>
auto group_tallies(const Process& process, const TallyFilter& filter, KeyOf key_of) {
    using Key = std::decay_t<std::invoke_result_t<KeyOf, const TallyKey&>>;
    std::vector<Group<Key>> groups;
    absl::flat_hash_map<Key, size_t> positions;
    for (const Tally& tally : process.tallies) {
        if (!filter.admits(tally.key)) continue;
        const auto [it, is_new] = positions.try_emplace(key_of(tally.key), groups.size());
        if (is_new) groups.push_back({it->first, {}});
        groups[it->second].counts.add(tally);
    }
    std::ranges::sort(groups, [](const Group<Key>& left, const Group<Key>& right) {
        if (ranks_before(left.counts, right.counts)) return true;
        return !ranks_before(right.counts, left.counts) && left.key < right.key;
    });
    return groups;
}

// The admitted tallies themselves, by the same keys.
template <typename KeyOf>
auto tallies_by(const Process& process, KeyOf key_of, const TallyFilter& filter = {}) {
    using Key = std::decay_t<std::invoke_result_t<KeyOf, const TallyKey&>>;
    absl::flat_hash_map<Key, std::vector<const Tally*>> index;
    for (const Tally& tally : process.tallies) {
        if (filter.admits(tally.key)) index[key_of(tally.key)].push_back(&tally);
    }
    return index;
}

Counts sum_tallies(const Process& process, const TallyFilter& filter = {});

std::vector<Group<ThreadIndex>> by_thread(const Process& process, const TallyFilter& filter = {});
// Samples outside every region are grouped under kNoRegion.
std::vector<Group<RegionIndex>> by_region(const Process& process, const TallyFilter& filter = {});
std::vector<Group<NodeId>> by_cpu_node(const Process& process, const TallyFilter& filter = {});
std::vector<Group<NodeId>> by_memory_node(const Process& process, const TallyFilter& filter = {});

using NodePair = std::pair<NodeId, NodeId>;  // CPU node, memory node
std::vector<Group<NodePair>> by_node_pair(const Process& process, const TallyFilter& filter = {});

// By the function that was running.
std::vector<Group<FunctionId>> by_function(const Code& code, const Process& process,
                                           const TallyFilter& filter = {});

// Stacks through the same functions are one chain, which its highest-ranked stack stands for.
std::vector<Group<StackId>> by_chain(const Code& code, const Process& process,
                                     const TallyFilter& filter = {});

// Pointers into the snapshot, ranked; ties go by CPU time, then pid.
std::vector<const Process*> ranked_processes(const Snapshot& snapshot);

}  // namespace numatop
