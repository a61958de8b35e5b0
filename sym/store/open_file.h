#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "sym/elf/byte_source.h"
#include "sym/store/stall_guard.h"

namespace numatop::sym {

// A path, under a directory that stands for "/". Symbolic links do not lead out of it. With no
// root, the path is opened as it is, which the links in /proc need.
struct FilePlace {
    std::string root, path;
};

// Which file it is, and which contents.
struct FileStamp {
    uint64_t device = 0, inode = 0, size = 0;
    Time modified{};

    bool operator==(const FileStamp&) const = default;
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const FileStamp& stamp) {
        return Hash::combine(std::move(hash), stamp.device, stamp.inode, stamp.modified.count());
    }
};

// A folder stays reachable through this, even when no process has it in its root any more.
Result<std::shared_ptr<UniqueFd>> hold_folder(StallGuard& guard, uint64_t device,
                                              const FilePlace& place);

// A regular file that somebody else controls, open for reading. No call on it hangs.
class OpenFile {
public:
    struct Facts {
        FileStamp stamp;
        uid_t owner = 0;
        bool is_deleted = false;
    };

    // `device` is the one that is blamed for a stall. FIFOs and devices are refused unopened.
    static Result<std::shared_ptr<OpenFile>> open(const std::shared_ptr<StallGuard>& guard,
                                                  uint64_t device, const FilePlace& place);
    ~OpenFile();

    std::optional<uid_t> owner() const;  // see owner_of_file()
    const Facts& facts_at_open() const { return facts_; }
    Result<Facts> facts_now() const;
    uint32_t inode_generation() const { return generation_; }  // 0 where unknown
    // On btrfs and overlayfs, stat and the memory maps name different devices.
    bool has_two_device_numbers() const;

    Result<Buffer> read(FileOffset offset, uint64_t count) const;

private:
    static Result<std::shared_ptr<OpenFile>> open_unguarded(const FilePlace& place);

    std::shared_ptr<StallGuard> guard_;
    uint64_t blamed_device_ = 0;
    std::shared_ptr<UniqueFd> fd_;
    Facts facts_;
    uint32_t file_system_ = 0, generation_ = 0;
};

}  // namespace numatop::sym
