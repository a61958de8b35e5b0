#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amd/gpu/inventory.h"
#include "profile/snapshot/counts.h"
#include "profile/snapshot/region.h"

namespace numatop {

struct NodeSeconds {
    NodeId node = kNoNode;
    double seconds = 0;
    bool operator==(const NodeSeconds&) const = default;
};

// CPU time by the node that it was spent on. Empty where none was seen.
struct CpuTime {
    std::vector<NodeSeconds> nodes;

    void add(NodeId node, double seconds) {
        for (NodeSeconds& entry : nodes) {
            if (entry.node != node) continue;
            entry.seconds += seconds;
            return;
        }
        nodes.push_back({node, seconds});
    }
    double total() const {
        double sum = 0;
        for (const NodeSeconds& entry : nodes) sum += entry.seconds;
        return sum;
    }
    bool operator==(const CpuTime&) const = default;
};

struct Thread {
    ThreadId tid{};
    std::string comm;
    CpuTime cpu;
    uint32_t node_changes = 0;  // between one of its samples and the next
    bool operator==(const Thread&) const = default;
};

// Tells apart the programs that one pid has stood for: it changes on exec and on pid reuse.
struct ProcessKey {
    ProcessId pid{};
    uint32_t generation = 0;
    auto operator<=>(const ProcessKey&) const = default;
};

// The row that holds whatever was folded together to bound memory.
constexpr ProcessId kOtherProcesses{-2};

struct Process {
    ProcessKey key;
    std::string comm;
    std::string executable;  // may be empty
    bool exited = false;
    std::optional<uint32_t> thread_count;
    uint32_t grouped = 0;  // how many processes of one program this row sums; 0 for a plain one
    std::optional<uint32_t> cgroup;   // an index into Snapshot::cgroups
    std::vector<CpuId> allowed_cpus;  // empty where not read
    std::vector<NodeId> allowed_nodes;
    // These two are read only for a process that a finding may name.
    std::optional<ThreadId> live_thread;  // to name it by, once its main thread has exited
    uint32_t runnable_threads = 0;        // the most that were seen to want a CPU at once

    CpuTime cpu;
    Counts counts;                // the sum of `tallies`
    std::vector<Thread> threads;  // those sampled; all of them for the process being looked at
    std::vector<Region> regions;  // those sampled; all large ones for the process being looked at
    std::vector<Region> objects;  // those sampled, within its regions
    std::vector<Tally> tallies;
    std::vector<SharedLine> shared_lines;
    std::optional<Residency> residency;
    // The policy of the process itself, as in Region::policy. Of a process too large to walk it
    // is the only one known.
    std::string policy;

    std::vector<gpu::AgentUse> gpus;
    std::vector<gpu::LoadedCodeObject> code_objects;
    std::optional<gpu::AgentId> sampled_agent;  // its tallies are GPU samples, taken there

    const Thread& operator[](ThreadIndex index) const { return threads[raw(index)]; }
    const Region& operator[](RegionIndex index) const { return regions[raw(index)]; }
    const Region& operator[](ObjectIndex index) const { return objects[raw(index)]; }
    bool operator==(const Process&) const = default;
};

}  // namespace numatop
