#pragma once

#include <deque>
#include <span>

#include "common/os/memory_maps.h"
#include "sym/store/held_file.h"

namespace numatop::sym {

class FileFinder;

// The files of one module, its image and its debug files, and the processes that they are held
// open for. Unmapping leaves no record, so /proc is asked who still uses them.
class ModuleFiles {
public:
    explicit ModuleFiles(const std::shared_ptr<HeldFile>& image) : image_(image), files_{image} {}

    void add(const std::shared_ptr<HeldFile>& debug_file);
    void add_users(const os::MemoryMapping& mapping, std::span<const ProcessId> pids);

    // Says how many looks in a row have found nobody.
    int look_for_users(const os::Root& root, FileFinder& finder);

    bool is_open() const;
    void close();

    // Copies what names and unwinds functions into memory, as far as `room` goes.
    void keep_names(size_t room);
    void forget_names();
    size_t kept_bytes() const;

private:
    struct User {
        ProcessId pid{};
        os::MemoryMapping mapping;
    };

    std::vector<std::shared_ptr<HeldFile>> files() const;

    std::weak_ptr<HeldFile> image_;
    std::vector<std::weak_ptr<HeldFile>> files_;  // the module's tables own them
    std::deque<User> users_;                      // oldest first
    int looks_without_user_ = 0;
};

}  // namespace numatop::sym
