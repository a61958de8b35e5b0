#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <span>

#include "common/base/ids.h"
#include "common/base/result.h"

namespace numatop::os {

// Copies from a running process without stopping it, and says how many bytes were readable.
inline Result<size_t> read_process_memory(ProcessId pid, VirtualAddress from,
                                          std::span<std::byte> into) {
    const iovec local{into.data(), into.size()};
    const iovec remote{reinterpret_cast<void*>(raw(from)), into.size()};
    const ssize_t got = ::process_vm_readv(raw(pid), &local, 1, &remote, 1, 0);
    if (got < 0) return fail_errno("cannot read {:#x} in process {}", raw(from), raw(pid));
    return static_cast<size_t>(got);
}

}  // namespace numatop::os
