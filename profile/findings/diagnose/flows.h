#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "profile/findings/diagnose/nodes.h"

namespace numatop::findings {

// One node, or one thread, that has this share of something stands for all of it.
constexpr double kDominantShare = 0.75;

// Sampled accesses that left the caches: one tally, with its weight as CPU time.
struct Flow {
    const Process* process = nullptr;
    ThreadIndex thread{};
    RegionIndex region = kNoRegion;
    ObjectIndex object = kNoObject;
    StackId stack{};
    NodeId cpu = kNoNode;
    NodeId home = kNoNode;  // of `cpu`
    NodeId memory = kNoNode;
    bool remote = false;
    bool to_slow_tier = false;
    bool reads_file = false;  // or writes one, through the kernel's copy
    uint64_t samples = 0;
    double seconds = 0;
    // The CPU time that they held up, and that they may have. Where wait was not measured, the
    // first is its upper bound, `seconds`.
    double wait = 0, doubtful_wait = 0;

    const Region* mapping() const { return region == kNoRegion ? nullptr : &(*process)[region]; }

    const Region* data() const { return object == kNoObject ? mapping() : &(*process)[object]; }

    bool is_in(RegionKind kind) const { return mapping() && mapping()->kind == kind; }
    // The kernel copies from or to memory that the process does not map, and so cannot move.
    bool is_unmapped() const {
        return is_in(RegionKind::cached_file) || is_in(RegionKind::kernel_buffer);
    }

    const Thread* user() const { return &(*process)[thread]; }

    // Empty where unknown.
    std::string_view policy() const {
        return mapping() && !mapping()->policy.empty() ? mapping()->policy : process->policy;
    }
    // One that mbind or a tmpfs mount has set, and that numactl therefore does not override.
    bool has_own_policy() const {
        return names_nodes(policy()) && !process->policy.empty() && policy() != process->policy;
    }
};
using Flows = std::vector<Flow>;

// Turns a weight of any basis into the CPU time that it stands for.
double seconds_per_weight(const Snapshot& snapshot, const Process& process);

void append_flows(const Snapshot& snapshot, const Nodes& nodes, const Process& process, Flows& to);

uint64_t samples_in(std::span<const Flow> flows);
double seconds_in(std::span<const Flow> flows);

template <typename Key>
struct Part {
    Key key;
    double seconds = 0;
    double share = 0;  // of the seconds of all parts
};

// Sums flows by `key_of(Flow)`, largest part first.
template <typename KeyOf>
auto parts_by(std::span<const Flow> flows, KeyOf key_of) {
    using Key = std::decay_t<std::invoke_result_t<KeyOf, const Flow&>>;
    std::vector<Part<Key>> parts;
    absl::flat_hash_map<Key, size_t> positions;
    const double total = seconds_in(flows);
    for (const Flow& flow : flows) {
        const auto [it, is_new] = positions.try_emplace(std::invoke(key_of, flow), parts.size());
        if (is_new) parts.push_back({it->first});
        Part<Key>& part = parts[it->second];
        part.seconds += flow.seconds;
        part.share = part.seconds / total;
    }
    std::ranges::stable_sort(parts, std::greater{}, &Part<Key>::seconds);
    return parts;
}

template <typename Predicate>
Flows flows_where(std::span<const Flow> flows, Predicate admits) {
    Flows admitted;
    std::ranges::copy_if(flows, std::back_inserter(admitted), admits);
    return admitted;
}

// The nodes in this field of the flows, ascending, without those that have only a few strays.
std::vector<NodeId> main_nodes(std::span<const Flow> flows, NodeId Flow::* field);

}  // namespace numatop::findings
