#include "profile/engine/mapped_region.h"

#include "common/base/mix.h"

namespace numatop {
namespace {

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

}  // namespace

// Paths and devices would not do: records and /proc spell them differently in a chroot or overlay.
Contents contents_of(const os::MemoryMapping& mapping) {
    const uint64_t origin = raw(mapping.range.start) - raw(mapping.offset);
    return mapping.inode == 0 && !mapping.shared ? kAnonymous
                                                 : Contents{mix(mapping.inode, origin)};
}

MappedRegion region_of(const os::MemoryMapping& mapping) {
    auto [kind, name] = kind_and_name(mapping);
    MappedRegion region{.range = mapping.range,
                        .contents = contents_of(mapping),
                        .kind = kind,
                        .name = std::move(name),
                        .offset = mapping.offset,
                        .readable = mapping.readable,
                        .writable = mapping.writable,
                        .executable = mapping.executable};
    // What is written to a private mapping is the process's own copy. SysV id 0 is inode 0.
    const bool has_identity = mapping.inode != 0 || kind == RegionKind::sysv_shared;
    if (has_identity && kind != RegionKind::anonymous && (mapping.shared || !mapping.writable)) {
        region.backing = Backing{mapping.device, mapping.inode};
    }
    return region;
}

uint64_t MappedRegion::serial_of(AddressRange part) const {
    return 2 * part.size() > range.size() ? serial : mix(serial, raw(part.start));
}

Region MappedRegion::describe(AddressRange part) const {
    return {.serial = serial_of(part),
            .range = part,
            .kind = kind,
            .name = name,
            .backing = backing,
            .offset = backing ? offset + (part.start - range.start) : FileOffset{},
            .executable = executable,
            .predates_attach = predates_attach};
}

}  // namespace numatop
