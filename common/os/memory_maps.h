#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

// One line of /proc/PID/maps, or one mmap record of perf.
struct MemoryMapping {
    AddressRange range;
    FileOffset offset{};
    bool readable = true;
    bool writable = false;
    bool executable = false;
    bool shared = false;
    uint64_t device = 0;  // as makedev() builds it; 0 with the inode where unknown
    uint64_t inode = 0;
    uint32_t inode_generation = 0;  // tells a reused inode number apart; 0 where unknown
    std::string build_id;           // raw bytes, where the record carried one
    std::string path;  // as the kernel prints it, " (deleted)" included; empty if anonymous
};

// Lines that are not mappings are skipped.
std::vector<MemoryMapping> parse_memory_maps(std::string_view text);

// Also works where the main thread has exited before the others.
Result<std::vector<MemoryMapping>> read_memory_maps(const Root& root, ProcessId pid);

}  // namespace numatop::os
