#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>

#include "sym/store/open_file.h"
#include "sym/store_options.h"

namespace numatop::sym {

class HeldFile;

// Keeps files open, so that they can be read after they are deleted or their process has exited,
// but only so many: past that it closes the ones read longest ago, deleted ones last.
class FileKeeper : public std::enable_shared_from_this<FileKeeper> {
public:
    explicit FileKeeper(const StoreOptions& options);

    const std::shared_ptr<StallGuard>& guard() const { return guard_; }

    Result<std::shared_ptr<HeldFile>> hold(uint64_t device, const FilePlace& place);

private:
    friend class HeldFile;
    void make_room();

    size_t budget_;
    uint64_t largest_table_;
    std::shared_ptr<StallGuard> guard_;
    absl::flat_hash_set<HeldFile*> open_;
    uint64_t clock_ = 0;
};

// A file as it was when it was found. Once it is rewritten or truncated, reads fail.
class HeldFile final : public ByteSource {
public:
    HeldFile(std::shared_ptr<FileKeeper> keeper, uint64_t device, FilePlace place,
             std::shared_ptr<OpenFile> file);
    HeldFile(const HeldFile&) = delete;
    HeldFile& operator=(const HeldFile&) = delete;
    ~HeldFile() override;

    uint64_t size() const override { return facts_.stamp.size; }
    uint64_t largest_table() const override { return keeper_->largest_table_; }
    std::optional<uid_t> owner() const override { return file_ ? file_->owner() : std::nullopt; }
    const FileStamp& stamp() const { return facts_.stamp; }

    // Null once it has been closed.
    const OpenFile* open_file() const { return file_.get(); }
    bool is_open_and_unchanged() const;

    const FilePlace& place() const { return places_.front(); }
    // Where to look if it has to be opened again.
    void set_places(std::vector<FilePlace> places) { places_ = std::move(places); }
    // Takes the places and the descriptor of the same file found anew.
    void take_over(HeldFile& newer);
    // It is opened again when it is read, if it can still be found.
    void close();

    // Copies a part into memory, from where it can be read whatever becomes of the file.
    void keep(FileOffset offset, uint64_t count);
    void forget_kept() { kept_.clear(); }
    size_t kept_bytes() const;

private:
    friend class FileKeeper;
    Result<Buffer> read_within_bounds(FileOffset offset, uint64_t count) override;
    Status reopen();

    std::shared_ptr<FileKeeper> keeper_;
    uint64_t device_;
    std::vector<FilePlace> places_;
    std::shared_ptr<OpenFile> file_;
    OpenFile::Facts facts_;
    uint64_t last_read_;
    std::vector<std::pair<FileOffset, Buffer>> kept_;
};

}  // namespace numatop::sym
