#pragma once

#include "common/os/memory_maps.h"
#include "sym/elf/image.h"
#include "sym/store/stall_guard.h"

namespace numatop::sym {

// No file holds the vDSO. Every process of one word size has the same, so ours serves for 64-bit
// processes, and the first 32-bit process that can be read serves for the others.
class VdsoReader {
public:
    Result<ElfImage::Ptr> read_live(const os::MemoryMapping& mapping, ProcessId pid,
                                    StallGuard& guard);
    // Ours, if that is the recorded build.
    Result<ElfImage::Ptr> read_recorded(const os::MemoryMapping& mapping);

private:
    Result<ElfImage::Ptr> own();

    ElfImage::Ptr own_, narrow_;
};

}  // namespace numatop::sym
