#pragma once

#include <span>

#include "profile/snapshot/query.h"

// A sample's data is its object or, where it has none, its whole region.
namespace numatop {

// A position among a process's regions, followed by its objects.
enum class DataIndex : uint32_t {};
constexpr DataIndex kNoData{UINT32_MAX};

inline DataIndex data_index(const Process& process, const TallyKey& key) {
    if (key.object == kNoObject) return DataIndex{raw(key.region)};
    return static_cast<DataIndex>(process.regions.size() + raw(key.object));
}

inline const Region& data_at(const Process& process, DataIndex index) {
    return raw(index) < process.regions.size()
               ? process.regions[raw(index)]
               : process.objects[raw(index) - process.regions.size()];
}

// Without the samples that have no data.
std::vector<Group<DataIndex>> by_data(const Process& process, const TallyFilter& filter = {});

// Whether it is private memory that says nothing of what it holds, and so may hold objects.
bool is_nameless(const Region& region);

inline bool has_blocks(const Region& data) {
    return data.object && !data.object->blocks.empty();
}

// For a tally whose region has got other bounds.
inline void forget_region_slices(const Process& process, Tally& tally) {
    if (tally.key.object == kNoObject || !has_blocks(process[tally.key.object]))
        tally.sums.slices = 0;
}

// For a region too: "symbol", "mapping", "vma-name", "role" or "none".
std::string_view naming_of(const Region& data);

// Nothing for what is scattered over a heap, or copied by the kernel.
std::optional<uint64_t> bytes_of(const Region& data);

// "u (allocated at stencil.c:9)", or just the name where that says all.
std::string name_with_site(const Region& data);

// The blocks or region that most of these samples lie in, with only the slices and first touches
// that they share in. It is how a field, or an object without blocks, has a strip and placers.
Region footprint_of(const Process& process, std::span<const Tally* const> tallies);

// The data itself, given its strip and first touches if it has none of its own.
Region with_footprint(const Process& process, const Region& data,
                      std::span<const Tally* const> tallies);

// Adds a later sight of the same object. Both refer to one Code.
void add_later_sight(Region& object, Region later);

// Makes one of the objects that have one name or one origin, and drops those without samples.
void join_objects(Process& process);

}  // namespace numatop
