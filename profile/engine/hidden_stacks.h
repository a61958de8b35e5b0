#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "profile/engine/mapping_tracker.h"
#include "profile/engine/process_probe.h"
#include "sym/unwinder.h"

namespace numatop {

// The kernel's copy of a stack stops at a page that AutoNUMA has marked, and the page of a thread's
// outer frames may stay marked for good. Nobody has touched a page while it is marked, so the
// frames from there on can be read from the running process, where they are the same before and
// after.
class HiddenStacks {
public:
    HiddenStacks(ProcessProbe* probe, uint64_t page_bytes)
        : probe_(probe), page_bytes_(page_bytes) {}

    // The sampled stack with what lies above it, until the next call. Empty where that is not
    // known.
    Bytes completed(ThreadId thread, const sym::StackSample& sample, MappingTracker& mappings);

private:
    struct Outer {
        VirtualAddress start{};
        std::vector<std::byte> bytes;
        Time same_since{}, read_at{};
    };

    std::vector<std::byte> read_present(ThreadId thread, AddressRange range);

    ProcessProbe* probe_;
    uint64_t page_bytes_;
    absl::flat_hash_map<ThreadId, Outer> outers_;
    size_t kept_bytes_ = 0;
    std::vector<std::byte> whole_;
};

}  // namespace numatop
