#pragma once

#include <string>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::sym {

struct StoreOptions {
    // Live: files are reached through /proc under `root`, and the kernel and vDSO are this
    // machine's. Otherwise the mappings come from a recording: a file
    // is used only if its build id matches. Without one, it must lie under `symfs` or have the
    // recorded device and inode.
    bool live = true;
    os::Root root;
    std::string symfs;
    std::string recorded_host;  // where it is another, this machine's JIT maps are not used
    bool debuginfod = false;

    size_t table_bytes = size_t{48} << 20;         // see ModuleStore::maintain()
    uint64_t largest_table = uint64_t{384} << 20;  // any user can run a file that claims more
    size_t open_files = 1024;                      // and at most a quarter of the process's limit
    Time look_for_users_every = std::chrono::milliseconds(1500);
    Time stall_limit = std::chrono::seconds(3);
};

}  // namespace numatop::sym
