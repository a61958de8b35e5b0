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
    uint64_t bytes = 0;   // of those pages; 0 where their size is unknown
    uint64_t slices = 0;  // a bit for each slice that has some of them
    bool operator==(const FirstTouch&) const = default;
};

// A large region is cut into kStripSlices equal parts.
constexpr unsigned kStripSlices = 64;
constexpr uint64_t kMinStripBytes = uint64_t{4} << 20;  // smaller regions have no strip
inline uint8_t slice_of(AddressRange range, VirtualAddress address) {
    return (address - range.start) / ((range.size() + kStripSlices - 1) / kStripSlices);
}

// Nothing where the range has no strip, or does not hold the address.
inline std::optional<uint8_t> slice_within(AddressRange range, VirtualAddress address) {
    if (range.size() < kMinStripBytes || !range.contains(address)) return std::nullopt;
    return slice_of(range, address);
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

// Samples add up, and the latest probe of the pages stands.
inline void add_strip(std::vector<SliceUse>& strip, const std::vector<SliceUse>& later) {
    if (std::ranges::any_of(later, [](const SliceUse& use) { return use.probed_pages > 0; })) {
        for (SliceUse& use : strip) use.probed_pages = 0;
    }
    for (const SliceUse& use : later) {
        SliceUse& sum = use_in(strip, use.slice, use.node);
        sum.probed_pages += use.probed_pages;
        sum.samples += use.samples;
    }
}

// How an object got its name. Of two names for the same blocks, the later way wins.
enum class Naming : uint8_t {
    none,
    first_touch,
    role,
    type,
    allocation_site,
    variable,  // through which the sampled instructions reach it
    pointer,   // a static one, which holds its start
    other,
};

constexpr std::string_view name_of(Naming value) {
    switch (value) {
    case Naming::none: return "none";
    case Naming::first_touch: return "first-touch";
    case Naming::role: return "role";
    case Naming::type: return "type";
    case Naming::allocation_site: return "allocation-site";
    case Naming::variable: return "variable";
    case Naming::pointer: return "pointer";
    case Naming::other: return "other";
    }
    return {};
}

constexpr size_t kMostListedBlocks = 64;
constexpr std::string_view kJavaHeap = "[Java heap]";

// What an object has beyond a region. Its range is its largest block, and its strip has all its
// blocks laid over each other. One that is scattered over a heap has neither.
struct ObjectFacts {
    Naming named_by = Naming::none;
    std::optional<StackId> origin;  // the chain that allocated its blocks, or first touched it
    std::string site;               // where that chain leaves the program: "stencil.c:9"
    bool may_be_reused = false;     // its allocator can hand it out again unseen
    std::vector<AddressRange> blocks;
    uint64_t bytes = 0;  // of all its blocks, listed or not
    bool operator==(const ObjectFacts&) const = default;
};

// A mapping or a variable; or an object, which is a part of such memory that has its own name.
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
    std::optional<ObjectFacts> object;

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

// A cache line that was written while another node used it.
struct SharedLine {
    struct Writer {
        ThreadId tid{};
        NodeId node = kNoNode;
        StackId stack{};
        uint64_t samples = 0;
        double weight = 0;
        // A bit for each part of the line in which a write began; 0 is unknown. See MemoryUnits.
        uint64_t offsets = 0;
        bool only_reads = false;  // such a one is listed where a single node writes
        bool operator==(const Writer&) const = default;
    };
    VirtualAddress address{};
    RegionIndex region = kNoRegion;
    std::vector<Writer> writers;  // those of this process; in shared memory there may be others
    bool operator==(const SharedLine&) const = default;
};

}  // namespace numatop
