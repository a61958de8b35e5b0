#pragma once

#include <ctime>

#include "common/base/ids.h"

namespace numatop {

// By default, of all this process's threads.
inline Time own_cpu_time(clockid_t clock = CLOCK_PROCESS_CPUTIME_ID) {
    timespec time{};
    ::clock_gettime(clock, &time);
    return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
}

}  // namespace numatop
