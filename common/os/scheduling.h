#pragma once

#include <numaif.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace numatop::os {

// From Linux 6.12, a thread with short time slices runs as soon as it wakes, though it gets no
// more of the CPU than before. Older kernels ignore the request.
inline void ask_for_short_slices() {
    constexpr uint64_t kKeepPolicy = 0x08;
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attr{.size = sizeof attr,
           .flags = kKeepPolicy,
           .nice = ::getpriority(PRIO_PROCESS, ::gettid()),
           .slice_ns = 300'000};
    ::syscall(SYS_sched_setattr, 0, &attr, 0);
}

// Before Linux 6.6, reading another process's page counts as a use of it, and AutoNUMA may move it
// to the reader's node. It does not for a thread that has a memory policy of its own.
inline void attract_no_pages() {
    int policy = MPOL_DEFAULT;
    if (::get_mempolicy(&policy, nullptr, 0, nullptr, 0) == 0 && policy == MPOL_DEFAULT)
        ::set_mempolicy(MPOL_PREFERRED, nullptr, 0);  // of no node, which means the local one
}

}  // namespace numatop::os
