#pragma once

#include <memory>
#include <vector>

#include "common/base/range_map.h"
#include "profile/engine/mapped_region.h"
#include "sym/address_space.h"

namespace numatop {

// /proc/PID/maps, as it was somewhere between two moments.
struct MapsReading {
    Time started{}, ended{};
    std::vector<os::MemoryMapping> mappings;
};

// What lies at each address of one process, and since when, as of the last record.
//
// mmap leaves a record, but munmap, mremap and mbind leave none. So a region stays after it has
// been unmapped, until another covers it or a reading of /proc shows that it is gone.
class MappingTracker {
public:
    using Regions = RangeMap<std::shared_ptr<const MappedRegion>>;
    using Entry = Regions::Entry;

    // What the trackers of one engine share.
    struct Context {
        sym::ModuleStore& store;
        uint64_t last_serial = 0;
    };

    // Without `is_known`, it has mappings that no record will tell of.
    MappingTracker(Context& context, ProcessId pid, bool is_known);
    MappingTracker forked(ProcessId child);

    // Records and readings come in the order of their times.
    void map(const os::MemoryMapping& mapping, Time time);
    void correct(const MapsReading& reading);

    // The parts of a new mapping that surely hold none of the pages that were there.
    std::vector<AddressRange> renewed_by(const os::MemoryMapping& mapping);

    // Valid until the next change.
    const Entry* find(VirtualAddress address) { return regions().find(address); }

    const Regions& regions() {
        if (!deferred_.empty()) take_in_deferred();
        return regions_;
    }
    sym::AddressSpace& space() {
        if (!deferred_.empty()) take_in_deferred();
        return space_;
    }
    // Changes with the code mappings, and is unique among processes.
    uint64_t code_epoch() const { return code_epoch_; }

    // For a mapping that is seen to be gone.
    void unmap(AddressRange range) {
        space().unmap(range);
        regions_.erase(range);
    }

    bool is_empty() const { return size() == 0 && deferred_.empty(); }
    bool is_known() const { return is_known_; }
    size_t size() const { return regions_.size(); }
    // Whether most of what it holds may have been unmapped.
    bool is_bloated() const { return size() > 2 * size_when_read_ + 4096; }

private:
    void take_in_deferred();
    void take_in(const os::MemoryMapping& mapping, Time time);
    // As the heir of what it covers here, and with `neighbours` below it.
    MappedRegion successor(const os::MemoryMapping& mapping, const Regions& neighbours);

    Context* context_;
    sym::AddressSpace space_;
    Regions regions_;
    // Most processes of a fork storm exit unsampled, so their mappings wait until they are needed.
    std::vector<std::pair<os::MemoryMapping, Time>> deferred_;
    uint64_t code_epoch_;
    size_t size_when_read_ = 0;
    bool is_known_;
};

}  // namespace numatop
