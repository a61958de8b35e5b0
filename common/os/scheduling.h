#pragma once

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

}  // namespace numatop::os
