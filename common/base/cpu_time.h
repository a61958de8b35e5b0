#pragma once

#include <ctime>

#include "common/base/ids.h"

namespace numatop {

// Of all this process's threads.
inline Time own_cpu_time() {
    timespec time{};
    ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
}

}  // namespace numatop
