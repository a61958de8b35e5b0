#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/base/result.h"
#include "common/os/root.h"

namespace numatop::gpu {

struct LoaderEntry {
    std::string uri;
    uint64_t load_bias = 0;  // the GPU address minus the link address
    auto operator<=>(const LoaderEntry&) const = default;
};

// Copies from the target, and says how many bytes were readable.
using ReadMemory = std::function<Result<size_t>(VirtualAddress, std::span<std::byte>)>;

// The code objects in the runtime's list, in the order loaded, given where `_amdgpu_r_debug` is.
// The target keeps running: the answer is one that two walks in a row agree on.
Result<std::vector<LoaderEntry>> walk_loader_list(const ReadMemory& read, VirtualAddress r_debug,
                                                  Time patience = std::chrono::milliseconds(100));

// The same, from the list that a library of a running process exports as `symbol`.
Result<std::vector<LoaderEntry>> read_loader_list(const os::Root& root, ProcessId pid,
                                                  std::string_view library,
                                                  std::string_view symbol);

}  // namespace numatop::gpu
