#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include "common/base/ids.h"
#include "common/base/unique_fd.h"

namespace numatop {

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
        const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(limit).count();
        ::poll(&entry, 1, milliseconds > 0 ? static_cast<int>(milliseconds) : 0);
        return take();
    }

private:
    UniqueFd fd_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace numatop
