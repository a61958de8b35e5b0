#pragma once

#include <deque>
#include <memory>

#include "common/os/memory_maps.h"
#include "sym/elf/debug_files.h"
#include "sym/store/debuginfod.h"
#include "sym/store/module_files.h"
#include "sym/store_options.h"

namespace numatop::sym {

// The path without the kernel's " (deleted)".
std::string plain_path(const os::MemoryMapping& mapping);

bool is_same_build(std::string_view recorded, std::string_view actual);

// Finds the very file behind a mapping, or says why it cannot.
class FileFinder {
public:
    FileFinder(const StoreOptions& options, std::shared_ptr<Debuginfod> debuginfod);

    // `pids` are processes that have, or had, this mapping.
    Result<std::shared_ptr<HeldFile>> find(const os::MemoryMapping& mapping,
                                           std::span<const ProcessId> pids);

    // Under our own root, under symfs, and under the root that the file was found under or else
    // that of the process. What is found there is added to `files`.
    std::unique_ptr<DebugPlaces> debug_places(uint64_t device, ProcessId pid,
                                              const std::string& found_under = {},
                                              std::shared_ptr<ModuleFiles> files = nullptr) const;

    FileKeeper& keeper() { return *keeper_; }
    const std::shared_ptr<StallGuard>& guard() const { return keeper_->guard(); }

private:
    // What a place must show, for a mapping without a build id.
    enum class Proof : uint8_t {
        none,              // the user vouches for it
        inode,             // it is where the process itself has the file
        inode_and_device,  // it is anywhere else
        build_id,
    };
    struct OtherRoot {
        std::string view;    // the mount namespace, and the root within it
        std::string folder;  // "proc/PID"
    };
    struct Candidate {
        FilePlace place;
        Proof proof;
    };

    Result<std::shared_ptr<HeldFile>> find_live(const os::MemoryMapping& mapping,
                                                std::span<const ProcessId> pids);
    Result<std::shared_ptr<HeldFile>> find_recorded(const os::MemoryMapping& mapping);
    Result<std::shared_ptr<HeldFile>> first_match(const os::MemoryMapping& mapping,
                                                  const std::vector<Candidate>& candidates);
    bool matches(const std::shared_ptr<HeldFile>& file, const os::MemoryMapping& mapping,
                 Proof proof) const;
    std::vector<Candidate> places_in_process(const os::MemoryMapping& mapping,
                                             const std::string& folder) const;
    std::vector<Candidate> places_by_listing(const os::MemoryMapping& mapping, ProcessId pid) const;
    void remember_root(const std::string& folder);

    StoreOptions options_;
    std::shared_ptr<FileKeeper> keeper_;
    std::shared_ptr<Debuginfod> debuginfod_;
    // The roots of recent containers, for their processes that exit before we look.
    std::deque<OtherRoot> other_roots_;
};

}  // namespace numatop::sym
