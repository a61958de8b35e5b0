#pragma once

#include "common/perf/record.h"

namespace numatop {

// Blocks up to this size are mostly the pools that small objects are cut from.
constexpr uint64_t kLargestSmallBlock = uint64_t{1} << 20;

// A request for address space, seen before the kernel serves it.
struct Allocation {
    enum class Call : uint8_t { mmap, mremap, brk };

    Call call = Call::mmap;
    AddressRange range;           // for brk only the end is known
    VirtualAddress moved_from{};  // by mremap
};

class AllocationSink {
public:
    virtual ~AllocationSink() = default;
    // The sample has the caller's registers and stack.
    virtual void on_allocation(const perf::Sample& sample, const Allocation& allocation) = 0;
    // Some may be missing among those still to come, up to this time.
    virtual void on_allocations_missed(Time until) = 0;
};

}  // namespace numatop
