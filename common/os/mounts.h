#pragma once

#include <string>
#include <vector>

#include "common/os/root.h"

namespace numatop::os {

struct Mount {
    uint64_t device = 0;    // as makedev() builds it
    std::string top;        // the directory of the file system that is mounted
    std::string directory;  // absolute
    std::string type;
    std::string options;  // of the file system
};

// Those that a process sees, such as "self" or a pid, in the order in which they were made.
std::vector<Mount> read_mounts(const Root& root, std::string_view process);

}  // namespace numatop::os
