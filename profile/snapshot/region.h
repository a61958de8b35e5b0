#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "profile/snapshot/tally.h"

namespace numatop {

struct NodeBytes {
    NodeId node = kNoNode;
    uint64_t bytes = 0;
    bool operator==(const NodeBytes&) const = default;
};

// Where resident pages are.
struct Residency {
    std::vector<NodeBytes> nodes;  // by ascending node
    // 0 for an exact count. For a process too large to walk, the number of resident pages, drawn
    // at random, that the estimate rests on.
    uint32_t probed_pages = 0;
    bool operator==(const Residency&) const = default;
};

enum class RegionKind : uint8_t {
    anonymous,
    heap,
    stack,
    variable,
    file,
    sysv_shared,
    posix_shared,  // /dev/shm and memfd
    anonymous_shared,
    hugetlb,
    other,  // the vDSO, and whatever was folded together to bound memory
    // What the kernel copies or clears for a process, which does not map it. These have no range.
    cached_file,
    kernel_buffer,
};

// The object behind a mapping, the same in every process that maps it.
struct Backing {
    uint64_t device = 0, inode = 0;
    auto operator<=>(const Backing&) const = default;
};

// Page faults that placed pages of a region.
struct FirstTouch {
    StackId stack{};
    ThreadId tid{};
    NodeId cpu_node = kNoNode;
    NodeId memory_node = kNoNode;  // soon after the fault
    uint64_t pages = 0;            // estimated: `samples` faults stand for this many
    uint64_t samples = 0;
    uint64_t bytes = 0;  // of those pages; 0 where their size is unknown
    bool operator==(const FirstTouch&) const = default;
};

// A large region is cut into kStripSlices equal parts.
constexpr unsigned kStripSlices = 64;
constexpr uint64_t kMinStripBytes = uint64_t{4} << 20;  // smaller regions have no strip
inline uint8_t slice_of(AddressRange range, VirtualAddress address) {
    return (address - range.start) / ((range.size() + kStripSlices - 1) / kStripSlices);
}

// One node's stake in one slice.
struct SliceUse {
    uint8_t slice = 0;
    NodeId node = kNoNode;
    uint32_t probed_pages = 0;  // found on this node
    uint64_t samples = 0;       // taken on this node's CPUs
    bool operator==(const SliceUse&) const = default;
};

// A strip is sorted by slice and node. The entry is added if there is none.
inline SliceUse& use_in(std::vector<SliceUse>& strip, uint8_t slice, NodeId node) {
    const auto place = [](const SliceUse& use) { return std::pair(use.slice, use.node); };
    const auto it = std::ranges::lower_bound(strip, std::pair(slice, node), {}, place);
    return it != strip.end() && place(*it) == std::pair(slice, node)
               ? *it
               : *strip.insert(it, {slice, node});
}

struct Region {
    uint64_t serial = 0;  // names it through one run, even as it grows
    AddressRange range;
    RegionKind kind = RegionKind::anonymous;
    std::string name;                // a path, a variable, "[heap]", "[stack 1234]", "[anon]"
    std::optional<Backing> backing;  // where other processes may map the same pages
    FileOffset offset{};             // of its start, in the backing object
    bool executable = false;
    bool predates_attach = false;  // so pages may have been placed unseen

    // These are read for a few processes only; see "Looking at pages" in docs/architecture.md.
    std::string policy;  // as numa_maps prints it: default, bind:1, interleave:0-3
    std::optional<uint64_t> page_bytes;
    std::optional<Residency> residency;
    std::vector<SliceUse> strip;
    // For a file that is read from afar and that the cache can give up: its path for root.
    std::string evictable_path;

    std::vector<FirstTouch> first_touches;  // since we attached, not only in this interval

    bool operator==(const Region&) const = default;
};

// A variable lies in a file's mapping, but each process has its own copy of it.
inline std::optional<Backing> shared_backing(const Region* region) {
    return region && region->kind != RegionKind::variable ? region->backing : std::nullopt;
}

// In a mapped file, or in shared memory older than the run, a fault most likely maps a page that
// someone else had placed.
inline bool faults_name_no_placer(const Region& region) {
    return shared_backing(&region) && (region.kind == RegionKind::file || region.predates_attach);
}

// A cache line that was written from more than one node.
struct SharedLine {
    struct Writer {
        ThreadId tid{};
        NodeId node = kNoNode;
        StackId stack{};
        uint64_t samples = 0;
        double weight = 0;
        // A bit for each part of the line in which a write began; 0 is unknown. See MemoryUnits.
        uint64_t offsets = 0;
        bool operator==(const Writer&) const = default;
    };
    VirtualAddress address{};
    RegionIndex region = kNoRegion;
    std::vector<Writer> writers;  // those of this process; in shared memory there may be others
    bool operator==(const SharedLine&) const = default;
};

}  // namespace numatop
