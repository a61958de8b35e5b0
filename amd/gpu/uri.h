#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/ids.h"
#include "common/base/result.h"

namespace numatop::gpu {

// Where the GPU runtime took a code object from:
//   file://PATH[#offset=N&size=N] or memory://PID#offset=ADDRESS[&size=N]
// The path and the pid are as the process that loaded it sees them.
struct Uri {
    std::string path;              // decoded; empty for memory
    std::optional<ProcessId> pid;  // set for memory
    uint64_t offset = 0;
    std::optional<uint64_t> size;
    bool operator==(const Uri&) const = default;
};

Result<Uri> parse_uri(std::string_view text);
std::string format_uri(const Uri& uri);

}  // namespace numatop::gpu
