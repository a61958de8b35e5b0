#include "ui/views/sums.h"

#include <bit>
#include <tuple>

#include "common/base/hash.h"

namespace numatop::ui {
namespace {

// Appends an empty group for each of the first `count` indexes that has none.
template <typename Index>
void add_unsampled(std::vector<Group<Index>>& groups, size_t count) {
    std::vector<bool> sampled(count);
    for (const Group<Index>& group : groups) {
        if (raw(group.key) < count) sampled[raw(group.key)] = true;
    }
    groups.reserve(count + 1);
    for (uint32_t index = 0; index < count; ++index) {
        if (!sampled[index]) groups.push_back({Index{index}, {}});
    }
}

uint64_t hash_function(const Code& code, FunctionId id) {
    return stable_hash(bytes_of(code[id].name), stable_hash(bytes_of(code[code[id].module].path)));
}

// These bits of a chain's identity are its leaf's, which rules out most other chains at once.
constexpr uint64_t kLeafBits = 0xffff;

uint64_t hash_chain(const Code& code, StackId stack, auto hash_of) {
    constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
    uint64_t hash = raw(code[stack].end);
    for (const FrameId frame : code.frames_of(stack)) {
        hash = std::rotl(hash ^ hash_of(code[frame].function), 29) * kOddMultiplier;
    }
    return (hash & ~kLeafBits) | (hash_of(code.leaf_function(stack)) & kLeafBits);
}

}  // namespace

std::vector<std::string> ranking_names() {
    return {"remote-wait", "wait", "remote", "local",       "all",
            "rma",         "lma",  "cycles", "instructions"};
}

std::optional<Ranking> ranking_named(std::string_view name) {
    const std::vector<std::string> names = ranking_names();
    const auto it = std::ranges::find(names, name);
    if (it == names.end()) return std::nullopt;
    return static_cast<Ranking>(it - names.begin());
}

double measure_of(const Counts& counts, Ranking ranking) {
    constexpr double Counts::* kMeasures[] = {
        &Counts::remote_wait_seconds, &Counts::wait_seconds, &Counts::remote_weight,
        &Counts::local_weight,        &Counts::weight,       &Counts::remote_dram,
        &Counts::local_dram,          &Counts::cycles,       &Counts::instructions};
    return counts.*kMeasures[raw(ranking)];
}

Ranking telling_ranking(Ranking ranking, const Counts& total) {
    constexpr double kLeastShare = 0.01;
    const auto tells = [&](const std::optional<Share>& share) {
        return share && share->value >= kLeastShare && share->value * 1.5 > share->error;
    };
    switch (ranking) {
    case Ranking::remote_wait:
        if (tells(total.remote_wait_share())) return ranking;
        [[fallthrough]];
    case Ranking::wait: return tells(total.wait_share()) ? Ranking::wait : Ranking::all;
    case Ranking::remote: return tells(total.remote_share()) ? ranking : Ranking::all;
    default: return ranking;
    }
}

std::vector<Group<ThreadIndex>> ranked_threads(const Process& process) {
    std::vector<Group<ThreadIndex>> threads = by_thread(process);
    const auto sampled = std::ssize(threads);
    add_unsampled(threads, process.threads.size());
    const auto cpu_time = [&](const auto& group) { return process[group.key].cpu.total(); };
    const auto idle = std::partition(threads.begin() + sampled, threads.end(),
                                     [&](const auto& group) { return cpu_time(group) > 0; });
    std::ranges::stable_sort(threads.begin() + sampled, idle, std::greater(), cpu_time);
    return threads;
}

std::vector<Group<RegionIndex>> ranked_regions(const Process& process, const TallyFilter& filter) {
    std::vector<Group<RegionIndex>> regions = by_region(process, filter);
    std::erase_if(regions, [](const auto& group) { return group.counts.samples == 0; });
    const auto sampled = std::ssize(regions);
    add_unsampled(regions, process.regions.size());
    std::ranges::stable_sort(regions.begin() + sampled, regions.end(), std::greater(),
                             [&](const auto& group) { return process[group.key].range.size(); });
    return regions;
}

std::vector<Group<uint32_t>> by_stall(const Process& process) {
    auto stalls = group_tallies(process, {}, [](const TallyKey& key) { return key.stall; });
    std::erase_if(stalls, [](const Group<uint32_t>& group) { return group.key == 0; });
    return stalls;
}

uint64_t chain_identity(const Code& code, StackId stack) {
    return hash_chain(code, stack, [&](FunctionId id) { return hash_function(code, id); });
}

uint64_t ChainIdentities::operator()(StackId stack) {
    uint64_t& identity = stacks_[stack];
    if (identity != 0) return identity;
    return identity = hash_chain(*code_, stack, [&](FunctionId id) { return hash_of(id); });
}

bool ChainIdentities::matches(StackId stack, uint64_t identity) {
    return ((hash_of(code_->leaf_function(stack)) ^ identity) & kLeafBits) == 0 &&
           (*this)(stack) == identity;
}

uint64_t ChainIdentities::hash_of(FunctionId function) {
    uint64_t& hash = functions_[function];
    return hash != 0 ? hash : hash = hash_function(*code_, function);
}

std::vector<Counts> counts_by_cpu_node(const Snapshot& snapshot) {
    absl::flat_hash_map<NodeId, Counts> sums;
    for (const Process& process : snapshot.processes) {
        for (const Tally& tally : process.tallies) sums[tally.key.cpu_node].add(tally);
    }
    std::vector<Counts> counts;
    counts.reserve(snapshot.machine.topology.nodes.size());
    for (const os::Node& node : snapshot.machine.topology.nodes) counts.push_back(sums[node.id]);
    return counts;
}

std::vector<Placement> placements_of(const Code& code, const Region& region) {
    std::vector<Placement> placements;
    absl::flat_hash_map<std::tuple<uint64_t, NodeId, NodeId>, size_t> positions;
    for (const FirstTouch& touch : region.first_touches) {
        const auto [it, is_new] = positions.try_emplace(
            std::tuple(chain_identity(code, touch.stack), touch.cpu_node, touch.memory_node),
            placements.size());
        if (is_new) placements.push_back({touch.stack, touch.cpu_node, touch.memory_node});
        placements[it->second].pages += touch.pages;
        placements[it->second].samples += touch.samples;
        if (touch.bytes > 0)
            placements[it->second].bytes = placements[it->second].bytes.value_or(0) + touch.bytes;
    }
    for (Placement& placed : placements) {
        // The kernel states the size of hugetlb pages, but not that of transparent ones.
        if (region.kind == RegionKind::hugetlb && region.page_bytes)
            placed.bytes = placed.pages * *region.page_bytes;
    }
    std::ranges::stable_sort(placements, std::greater(), [](const Placement& placed) {
        return std::pair(placed.bytes, placed.pages);
    });
    return placements;
}

}  // namespace numatop::ui
