#pragma once

#include <absl/container/flat_hash_map.h>

#include "profile/engine/process_probe.h"
#include "profile/snapshot/process.h"
#include "profile/timer/address/address_recovery.h"

namespace numatop {

// Names the kernel's side of what it copies for processes. These regions have no addresses.
class KernelRegions {
public:
    // A descriptor may be closed and used again between a sample and our look at it. So it names
    // the region only where it stood for the same file both before the sample and after it.
    const Region& region_of(ProcessKey process, const perf::Sample& sample,
                            const RecoveredAccess& access, ProcessProbe* probe);

private:
    struct Descriptor {
        std::optional<os::OpenFile> file;
        Time first_seen{}, last_seen{};
        Region region;
    };
    absl::flat_hash_map<std::tuple<ProcessId, uint32_t, FileDescriptor>, Descriptor> descriptors_;
};

}  // namespace numatop
