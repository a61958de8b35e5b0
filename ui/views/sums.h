#pragma once

#include <cstdint>
#include <vector>

#include "profile/snapshot/query.h"

// Sums that only the outputs need, beyond those of profile/snapshot/query.h.
namespace numatop::ui {

// What code is ranked by.
enum class Ranking : uint8_t {
    remote_wait,
    wait,
    remote,  // access samples
    local,
    all,
    remote_dram,  // hardware counters
    local_dram,
    cycles,
    instructions,
};

// For --by, in the order of Ranking. Any other name yields nothing.
std::vector<std::string> ranking_names();
std::optional<Ranking> ranking_named(std::string_view name);

// The weight or the count that a ranking goes by.
double measure_of(const Counts& counts, Ranking ranking);

// The ranking itself, or the next one that says more than a few stray samples do about `total`:
// remote wait gives way to wait, and wait or remote weight to all samples.
Ranking telling_ranking(Ranking ranking, const Counts& total);

// These include the threads and regions that have no samples.
std::vector<Group<ThreadIndex>> ranked_threads(const Process& process);
std::vector<Group<RegionIndex>> ranked_regions(const Process& process,
                                               const TallyFilter& filter = {});

// By TallyKey::stall, without the samples that have none.
std::vector<Group<uint32_t>> by_stall(const Process& process);

// A hash that is equal for stacks through the same functions, in any snapshot and any run.
uint64_t chain_identity(const Code& code, StackId stack);

// The same, remembered, for a view that asks about every stack.
class ChainIdentities {
public:
    explicit ChainIdentities(const Code& code) : code_(&code) {}
    uint64_t operator()(StackId stack);
    bool matches(StackId stack, uint64_t identity);

private:
    uint64_t hash_of(FunctionId function);

    const Code* code_;
    absl::flat_hash_map<FunctionId, uint64_t> functions_;
    absl::flat_hash_map<StackId, uint64_t> stacks_;
};

// Of all processes, beside Topology::nodes.
std::vector<Counts> counts_by_cpu_node(const Snapshot& snapshot);

// The pages of a region that one chain, running on one node, placed on one node.
struct Placement {
    StackId stack{};
    NodeId cpu_node = kNoNode, memory_node = kNoNode;
    uint64_t pages = 0, samples = 0;
    std::optional<uint64_t> bytes;  // where the pages' size is known
};

// The largest first.
std::vector<Placement> placements_of(const Code& code, const Region& region);

}  // namespace numatop::ui
