#pragma once

#include <string>

#include "common/os/memory_maps.h"
#include "profile/snapshot/region.h"

namespace numatop {

// Equal for mappings that show the same bytes of a file at the same addresses.
enum class Contents : uint64_t {};
constexpr Contents kNothingMapped{0}, kAnonymous{1};

// A mapping as it was made, and as the region windows name it. Forked processes share it, and
// later mappings may leave only parts of it.
struct MappedRegion {
    uint64_t serial = 0;
    AddressRange range;
    Contents contents{};
    // Its pages may be newer than any earlier moment. The kernel reports a new mapping joined with
    // its neighbours, so they may also be older.
    Time since{};
    RegionKind kind = RegionKind::anonymous;
    std::string name;
    std::optional<Backing> backing;
    FileOffset offset{};
    bool readable = false, writable = false, executable = false;
    bool may_hold_variables = false;  // part of an ELF file, or the .bss after one
    bool predates_attach = false;
    bool is_one_block = false;  // one call mapped all of it

    // The larger part of a region goes on as that region.
    uint64_t serial_of(AddressRange part) const;
    Region describe(AddressRange part) const;
};

Contents contents_of(const os::MemoryMapping& mapping);
MappedRegion region_of(const os::MemoryMapping& mapping);

}  // namespace numatop
