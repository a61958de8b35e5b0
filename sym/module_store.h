#pragma once

#include <string>

#include "common/os/memory_maps.h"
#include "common/os/root.h"
#include "sym/location.h"

namespace numatop::sym {

struct StoreOptions {
    // Live: files are reached through /proc under `root`, and the kernel and vDSO are this
    // machine's. Otherwise the mappings come from a recording: nothing is read from /proc, and a
    // file, looked for under `symfs`, is used only if its build id matches.
    bool live = true;
    os::Root root;
    std::string symfs;
    bool debuginfod = false;
};

// Finds, shares and evicts the modules of every process. It outlives them all.
class ModuleStore {
public:
    explicit ModuleStore(StoreOptions options);

    // A recording's own kernel and module mappings.
    void map_kernel(const os::MemoryMapping& mapping);
    Location locate_kernel(VirtualAddress address);

    // Call now and then, between lookups: evicts tables over the budget, forgets modules that
    // nothing refers to, and lets JIT maps be read further.
    void maintain();
};

}  // namespace numatop::sym
