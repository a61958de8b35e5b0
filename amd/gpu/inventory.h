#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"

// What a snapshot says of AMD GPUs.
namespace numatop::gpu {

enum class AgentId : uint32_t {};  // the KFD topology node

struct Agent {
    AgentId id{};
    std::string target;       // gfx90a; empty where the kernel does not say
    std::string name;         // may be empty
    std::string pci_address;  // of the device, which its partitions share
    uint32_t partition = 0, partition_count = 1;
    std::optional<uint32_t> compute_units;
    NodeId numa_node = kNoNode;
    std::vector<AgentId> xgmi_peers;
    bool suspended = false;
    std::optional<uint64_t> vram_bytes, vram_used_bytes;
    std::optional<double> busy_share;  // of this agent alone
    bool operator==(const Agent&) const = default;
};

// One process's use of one agent. The counters run from the start of the process.
struct AgentUse {
    AgentId agent{};
    std::optional<uint64_t> vram_bytes;
    std::optional<uint32_t> queues;
    std::optional<uint64_t> evicted_ms, page_faults, pages_in, pages_out;
    bool operator==(const AgentUse&) const = default;
};

struct KernelSummary {
    std::string name;  // demangled
    std::optional<uint32_t> vgprs, agprs, sgprs, spills, lds_bytes, scratch_bytes, wavefront_size;
    std::optional<uint32_t> occupancy;  // waves per SIMD
    std::string limited_by;
    bool operator==(const KernelSummary&) const = default;
};

struct LoadedCodeObject {
    std::string uri;
    std::string target;
    VirtualAddress load_address{};
    std::vector<KernelSummary> kernels;
    std::string problem;  // why it could not be read
    bool operator==(const LoadedCodeObject&) const = default;
};

}  // namespace numatop::gpu
