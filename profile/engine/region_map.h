#pragma once

#include <memory>
#include <span>
#include <string>

#include "common/base/range_map.h"
#include "common/os/memory_maps.h"
#include "profile/snapshot/region.h"

namespace numatop {

// A mapping as the region windows name it. Immutable, since forked processes share it.
struct MappedRegion {
    uint64_t serial = 0;
    AddressRange range;
    RegionKind kind = RegionKind::anonymous;
    std::string name;
    std::optional<Backing> backing;
    FileOffset offset{};
    bool readable = false, executable = false;
    bool may_hold_variables = false;  // part of an ELF file, or the .bss after one
    bool predates_attach = false;

    Region describe() const;
};

uint64_t next_region_serial();

// The regions of one process. A copy shares its contents until either changes.
class RegionMap {
public:
    // A mapping that grows, as a heap or stack does, or is made again in place, keeps its serial.
    void map(const os::MemoryMapping& mapping, bool predates_attach);

    // Takes over the list from /proc, which also reflects what leaves no record: munmap, mremap
    // and the splits made by mbind.
    void replace(std::span<const os::MemoryMapping> mappings);

    // Valid until the next call.
    const MappedRegion* find(VirtualAddress address);

    // In address order.
    std::vector<Region> describe_readable() const;

    size_t size() const { return map_->size(); }

private:
    using Map = RangeMap<std::shared_ptr<const MappedRegion>>;

    Map& writable();

    std::shared_ptr<Map> map_ = std::make_shared<Map>();
    const MappedRegion* last_found_ = nullptr;
};

}  // namespace numatop
