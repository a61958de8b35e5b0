#pragma once

#include <sys/types.h>

#include <optional>

namespace numatop::os {

// Tells a stop signal to our whole process group, as Ctrl-C sends, from one to us alone. The kernel
// does not say which it was, so a child in the group does nothing but wait for one.
class GroupSignalWitness {
public:
    // Call before any stop signal is caught. The child ends with the calling thread.
    GroupSignalWitness();
    GroupSignalWitness(const GroupSignalWitness&) = delete;
    GroupSignalWitness& operator=(const GroupSignalWitness&) = delete;
    ~GroupSignalWitness();

    // Its end raises SIGCHLD.
    std::optional<int> signal_seen();

private:
    pid_t child_ = -1;
    std::optional<int> signal_;
};

}  // namespace numatop::os
