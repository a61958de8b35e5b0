#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <random>
#include <string>
#include <vector>

#include "common/os/process_pages.h"
#include "profile/snapshot/process.h"

namespace numatop {

// Where the pages of a few processes are. A small process is walked by the kernel. A large one
// would be stalled by that, so it is probed at random addresses instead.
class PlacementReader {
public:
    explicit PlacementReader(os::Root root) : root_(std::move(root)) {}

    // Adds residency, policies, page sizes and strips, read again if older than `max_age`. However
    // young that is, a process is never read for more than a hundredth of the time.
    void describe(Process& process, Time max_age);

    void forget_unused();

private:
    struct RegionProbe {
        Residency residency;
        std::vector<SliceUse> slices;
    };
    struct Placement {
        Time read_at{}, cost{}, used_at{};
        std::optional<Residency> residency;
        std::string policy;
        std::vector<os::MappingPlacement> mappings;         // empty where it is too large to walk
        absl::flat_hash_map<uint64_t, RegionProbe> probes;  // by serial
        absl::flat_hash_map<std::pair<VirtualAddress, VirtualAddress>, RegionProbe> block_probes;
    };

    Placement read(const Process& process);
    std::optional<RegionProbe> probe_region(ThreadId task, AddressRange range);
    static void describe_region(const Placement& placement, Region& region);
    static void describe_object(const Placement& placement, Region& object);

    os::Root root_;
    std::map<ProcessKey, Placement> placements_;
    std::mt19937_64 random_{std::random_device{}()};
};

}  // namespace numatop
