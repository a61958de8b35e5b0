#pragma once

#include <optional>
#include <string>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

// What a descriptor of another process stands for.
struct OpenFile {
    enum class Kind : uint8_t { file, pipe, socket, other };
    Kind kind = Kind::other;
    std::string path;  // of a file
    uint64_t device = 0, inode = 0;
    bool operator==(const OpenFile&) const = default;
};

// The file is not opened, and its server, if it has one, is not asked.
std::optional<OpenFile> describe_open_file(const Root& root, ThreadId task, int descriptor);

}  // namespace numatop::os
