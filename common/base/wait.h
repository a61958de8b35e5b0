#pragma once

#include <initializer_list>
#include <vector>

#include "common/base/wakeup.h"

namespace numatop {

// Returns when one of the flags is raised, a signal arrives or `limit` has passed. Null ones are
// passed over, and none is lowered.
inline void wait_for_any(std::initializer_list<const Wakeup*> flags, Time limit) {
    std::vector<pollfd> entries;
    for (const Wakeup* flag : flags) {
        if (flag != nullptr) entries.push_back({.fd = flag->fd(), .events = POLLIN});
    }
    ::poll(entries.data(), entries.size(), poll_milliseconds(limit));
}

}  // namespace numatop
