#pragma once

#include "amd/gpu/loader_list.h"
#include "amd/gpu/object/code_object.h"

namespace numatop::gpu {

// `size` bytes of a running process, fetched as they are needed.
Source source_in_process(ProcessId pid, ReadMemory read, VirtualAddress start, uint64_t size);

// The process may put something else there at any time. Through this source, reads fail once the
// first page differs from what it is now.
Result<Source> while_unchanged(Source source);

}  // namespace numatop::gpu
