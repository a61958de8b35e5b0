#include "profile/engine/kernel_regions.h"

#include "common/base/mix.h"

namespace numatop {
namespace {

constexpr size_t kMostDescriptors = 4096;

// Its serial follows from what it is.
Region kernel_region(std::string name, std::optional<Backing> backing = std::nullopt) {
    const Backing file = backing.value_or(Backing{});
    return {.serial = mix(std::hash<std::string>()(name), mix(file.device, file.inode)),
            .kind = backing ? RegionKind::cached_file : RegionKind::kernel_buffer,
            .name = std::move(name),
            .backing = backing};
}

constexpr const char* kUnnamedBuffer = "[kernel buffer]";

Region region_for(const std::optional<os::OpenFile>& file) {
    using Kind = os::OpenFile::Kind;
    switch (file ? file->kind : Kind::other) {
    case Kind::file: return kernel_region(file->path, Backing{file->device, file->inode});
    case Kind::pipe: return kernel_region("[pipe]");
    case Kind::socket: return kernel_region("[socket]");
    case Kind::other: break;
    }
    return kernel_region(kUnnamedBuffer);
}

}  // namespace

const Region& KernelRegions::region_of(ProcessKey process, const perf::Sample& sample,
                                       const RecoveredAccess& access, ProcessProbe* probe) {
    static const Region kUnnamed = kernel_region(kUnnamedBuffer),
                        kNew = kernel_region("[new pages]");
    if (!access.other_side) return kNew;
    if (!access.descriptor || probe == nullptr) return kUnnamed;

    if (descriptors_.size() >= kMostDescriptors) descriptors_.clear();
    Descriptor& known = descriptors_[{process.pid, process.generation, *access.descriptor}];
    if (known.last_seen <= sample.time) {
        const auto file = probe->open_file(sample.tid, raw(*access.descriptor));
        const Time time = probe->now();
        if (file != known.file)
            known = {.file = file, .first_seen = time, .region = region_for(file)};
        known.last_seen = time;
    }
    return known.file && known.first_seen <= sample.time ? known.region : kUnnamed;
}

}  // namespace numatop
