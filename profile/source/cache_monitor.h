#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/unique_fd.h"
#include "common/os/root.h"
#include "profile/snapshot/machine.h"

namespace numatop {

// Cache occupancy and memory bandwidth of a process or thread, from a resctrl monitoring group that
// lasts as long as this object. It mounts nothing, and leaves the task's allocation as it is.
class CacheMonitor {
public:
    CacheMonitor(os::Root root, ProcessKey process, std::optional<ThreadId> thread);
    CacheMonitor(const CacheMonitor&) = delete;
    CacheMonitor& operator=(const CacheMonitor&) = delete;
    ~CacheMonitor() { remove_group(); }

    // Why resctrl cannot monitor here, if it cannot.
    static Status check(const os::Root& root);

    bool watches(ProcessKey process, std::optional<ThreadId> thread) const {
        return use_.process == process && use_.thread == thread;
    }

    // With no figures, but the problem if there is one.
    const CacheUse& subject() const { return use_; }

    // The bandwidth is that since the last call.
    CacheUse read();

private:
    Status make_group();
    void remove_group();
    // By cache. Nothing, for one that does not follow the group now.
    using Counts = std::map<std::string, std::optional<uint64_t>>;
    Counts read_caches(std::string_view event) const;
    std::optional<uint64_t> growth_of(std::string_view event, Counts& last) const;

    os::Root root_;
    CacheUse use_;
    std::string group_;  // relative to the root; empty if there is none
    UniqueFd lock_;
    Counts total_bytes_, local_bytes_;  // the latest that each cache gave
};

}  // namespace numatop
