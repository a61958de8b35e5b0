#pragma once

#include <memory>
#include <span>

#include "common/os/topology.h"

namespace numatop {

// One sampled access, as the cache model sees it.
struct MemoryUse {
    // The memory, the same through every process that maps it: a private address space and an
    // address in it, or a backing object and an offset in it.
    uint64_t space = 0;
    uint64_t position = 0;
    CpuId cpu{};
    NodeId cpu_node = kNoNode;
    bool is_store = false;

    // The verdict.
    enum class Served : uint8_t {
        memory,  // also where undecided
        cache,
        probably_cache,  // it recurs as cached data does, but chance could explain that
        contended,       // a line that one node writes while others read it
        bouncing,        // a line that several nodes write
    };
    Served served = Served::memory;
};

// Tells data that stays in cache from memory traffic, by how often sampled lines and pages recur.
// It remembers earlier batches, in bounded memory.
class WorkingSets {
public:
    explicit WorkingSets(const os::Topology& topology);
    ~WorkingSets();

    // Sets `served` in each use. A batch is an interval's samples, or up to 65,536 of them.
    void classify(std::span<MemoryUse> uses);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace numatop
