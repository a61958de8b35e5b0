#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.h"
#include "common/base/result.h"

namespace numatop::os {

// The directory that stands for "/" when reading sys/ and proc/. Paths are relative to it.
class Root {
public:
    Root() = default;
    explicit Root(std::string directory);

    bool is_this_machine() const { return prefix_ == "/"; }
    std::string path(std::string_view relative) const { return prefix_ + std::string(relative); }

    Result<std::string> read(std::string_view relative) const { return read_file(path(relative)); }
    bool exists(std::string_view relative) const;

    // A one-line file without its line end, and a file that holds one decimal number.
    std::optional<std::string> read_line(std::string_view relative) const;
    std::optional<int64_t> read_integer(std::string_view relative) const;
    std::optional<std::string> read_link(std::string_view relative) const;

    // Sorted names; empty where the directory is missing.
    std::vector<std::string> list(std::string_view relative) const;

    // The sorted N of each entry named `prefix` N, such as node0 and node12.
    std::vector<int> list_numbered(std::string_view relative, std::string_view prefix) const;

private:
    std::string prefix_ = "/";
};

}  // namespace numatop::os
