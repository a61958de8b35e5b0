#include "profile/engine/region_map.h"

#include <atomic>

namespace numatop {
namespace {

using RegionRanges = RangeMap<std::shared_ptr<const MappedRegion>>;

std::pair<RegionKind, std::string> kind_and_name(const os::MemoryMapping& mapping) {
    std::string_view path = mapping.path;
    if (path.empty()) return {RegionKind::anonymous, "[anon]"};
    if (path == "[heap]") return {RegionKind::heap, mapping.path};
    if (path.starts_with("[stack")) return {RegionKind::stack, mapping.path};
    if (path.starts_with("[anon:")) return {RegionKind::anonymous, mapping.path};
    if (path.starts_with("[anon_shmem:")) return {RegionKind::anonymous_shared, mapping.path};
    if (!path.starts_with('/')) return {RegionKind::other, mapping.path};

    // These never had a directory entry, so that they are "deleted" tells the user nothing.
    constexpr std::string_view kDeleted = " (deleted)";
    if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
    if (path.starts_with("/SYSV")) {
        return {RegionKind::sysv_shared,
                fmt::format("[SysV shm key 0x{} id {}]", path.substr(5), mapping.inode)};
    }
    if (path == "/dev/zero") {
        if (!mapping.shared) return {RegionKind::anonymous, "[anon]"};
        return {RegionKind::anonymous_shared, "[anon shared]"};
    }
    if (path == "/anon_hugepage") return {RegionKind::hugetlb, "[anon hugetlb]"};
    if (path.starts_with("/memfd:")) return {RegionKind::posix_shared, std::string(path.substr(1))};
    if (path.starts_with("/dev/shm/")) return {RegionKind::posix_shared, mapping.path};
    if (path.starts_with("/dev/hugepages")) return {RegionKind::hugetlb, mapping.path};
    return {RegionKind::file, mapping.path};
}

MappedRegion region_of(const os::MemoryMapping& mapping) {
    auto [kind, name] = kind_and_name(mapping);
    MappedRegion region{.range = mapping.range,
                        .kind = kind,
                        .name = std::move(name),
                        .offset = mapping.offset,
                        .readable = mapping.readable,
                        .executable = mapping.executable};
    // What is written to a private mapping is the process's own copy. SysV id 0 is inode 0.
    const bool has_identity = mapping.inode != 0 || kind == RegionKind::sysv_shared;
    if (has_identity && kind != RegionKind::anonymous && (mapping.shared || !mapping.writable)) {
        region.backing = Backing{mapping.device, mapping.inode};
    }
    return region;
}

// Adds `mapping` to `after`, as the heir of what it covers in `before`. They may be one map.
void add_region(const os::MemoryMapping& mapping, bool predates_attach, const RegionRanges& before,
                RegionRanges& after) {
    MappedRegion region = region_of(mapping);
    region.predates_attach = predates_attach;
    const auto* below = after.find(mapping.range.start - 1);
    const bool follows_file = below != nullptr && below->value->kind == RegionKind::file;
    region.may_hold_variables =
        !mapping.shared && (region.kind == RegionKind::file || follows_file);

    const MappedRegion* largest_covered = nullptr;
    before.for_each_overlapping(mapping.range, [&](const RegionRanges::Entry& old) {
        if (old.value->name != region.name || old.value->backing != region.backing) return;
        region.predates_attach |= old.value->predates_attach && old.value->readable;
        if (old.range != old.value->range || !mapping.range.contains(old.range)) return;
        if (largest_covered == nullptr || old.range.size() > largest_covered->range.size()) {
            largest_covered = old.value.get();
        }
    });
    region.serial = largest_covered != nullptr ? largest_covered->serial : next_region_serial();
    after.assign(mapping.range, std::make_shared<const MappedRegion>(std::move(region)));
}

}  // namespace

uint64_t next_region_serial() {
    static std::atomic<uint64_t> last;
    return ++last;
}

Region MappedRegion::describe() const {
    return {.serial = serial,
            .range = range,
            .kind = kind,
            .name = name,
            .backing = backing,
            .executable = executable,
            .predates_attach = predates_attach};
}

RegionMap::Map& RegionMap::writable() {
    last_found_ = nullptr;
    if (map_.use_count() > 1) map_ = std::make_shared<Map>(*map_);
    return *map_;
}

void RegionMap::map(const os::MemoryMapping& mapping, bool predates_attach) {
    Map& map = writable();
    add_region(mapping, predates_attach, map, map);
}

void RegionMap::replace(std::span<const os::MemoryMapping> mappings) {
    const bool is_first_list = map_->size() == 0;
    auto fresh = std::make_shared<Map>();
    for (const os::MemoryMapping& mapping : mappings) {
        add_region(mapping, is_first_list, *map_, *fresh);
    }
    map_ = std::move(fresh);
    last_found_ = nullptr;
}

const MappedRegion* RegionMap::find(VirtualAddress address) {
    if (last_found_ != nullptr && last_found_->range.contains(address)) return last_found_;
    const Map::Entry* entry = map_->find(address);
    if (entry == nullptr) return nullptr;
    if (entry->range == entry->value->range) return last_found_ = entry->value.get();

    // What is left of a region that another has cut into is a region of its own.
    auto remnant = std::make_shared<MappedRegion>(*entry->value);
    remnant->serial = next_region_serial();
    remnant->offset = remnant->offset + (entry->range.start - remnant->range.start);
    remnant->range = entry->range;
    writable().assign(remnant->range, remnant);
    return last_found_ = remnant.get();
}

std::vector<Region> RegionMap::describe_readable() const {
    std::vector<Region> regions;
    map_->for_each([&](const Map::Entry& entry) {
        if (entry.value->readable && entry.range == entry.value->range) {
            regions.push_back(entry.value->describe());
        }
    });
    return regions;
}

}  // namespace numatop
