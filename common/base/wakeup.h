#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "common/base/ids.h"
#include "common/base/unique_fd.h"

namespace numatop {

// Rounded up, and never the negative number that makes poll() wait for ever.
inline int poll_milliseconds(Time limit) {
    const int64_t milliseconds = std::chrono::ceil<std::chrono::milliseconds>(limit).count();
    return static_cast<int>(std::clamp<int64_t>(milliseconds, 0, INT32_MAX));
}

// A flag that one thread raises and another waits for, alone or in its own poll().
class Wakeup {
public:
    int fd() const { return fd_.get(); }

    // Safe in a signal handler.
    void raise() const { ::eventfd_write(fd_.get(), 1); }

    // Lowers the flag, and says whether it was raised.
    bool take() const {
        eventfd_t count = 0;
        return ::eventfd_read(fd_.get(), &count) == 0;
    }

    bool wait(Time limit) const {
        pollfd entry{.fd = fd_.get(), .events = POLLIN};
        ::poll(&entry, 1, poll_milliseconds(limit));
        return take();
    }

private:
    UniqueFd fd_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace numatop
