#pragma once

#include <memory>

#include "common/base/range_map.h"
#include "common/os/memory_maps.h"
#include "sym/module.h"
#include "sym/store_options.h"

namespace numatop::sym {

// The kernel and its modules. Names come from the running kernel; for a recording, only where that
// is the recorded build.
class Kernel {
public:
    explicit Kernel(const StoreOptions& options);

    void map(const os::MemoryMapping& mapping);
    void note_code(AddressRange range, const std::string& name, bool is_removed);
    Location locate(VirtualAddress address);

    // Has the next locate() look for modules that have been loaded or unloaded.
    void refresh();

private:
    struct Running;
    class Part;
    class LiveModule;
    struct Generated {
        std::shared_ptr<Module> module;
        bool is_removed = false;
    };

    void list_live_modules();

    bool live_;
    bool reads_ahead_ = false;  // at the first address of a recording of the running kernel
    bool should_list_;
    std::shared_ptr<Running> running_;
    std::shared_ptr<Module> core_;
    RangeMap<std::shared_ptr<Module>> parts_;
    RangeMap<Generated> generated_;
    // A recording's. A Location may point to any of these, so they stay.
    std::map<std::pair<std::string, VirtualAddress>, std::shared_ptr<Module>> every_part_;
    // With those that have just been unloaded, whose last samples are still to come.
    std::vector<std::shared_ptr<LiveModule>> live_modules_;
    Time listed_at_{};
};

}  // namespace numatop::sym
