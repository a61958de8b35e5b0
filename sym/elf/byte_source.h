#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/base/byte_cursor.h"
#include "common/base/ids.h"
#include "common/base/result.h"
#include "common/base/unique_fd.h"

namespace numatop::sym {

constexpr uint64_t kMaxSectionBytes = uint64_t{16} << 30;

// Bytes in memory of our own. Copies and slices share them.
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(std::string bytes);

    // Not initialized. Only the pages that get written take memory.
    static Result<Buffer> allocate(uint64_t size);
    // For bytes that are all written at once: their pages are got in one call, not one fault each.
    static Result<Buffer> allocate_to_fill(uint64_t size);

    // Gets the pages now, in one call.
    void prepare_to_fill();

    Bytes bytes() const { return span_; }
    std::span<std::byte> writable() { return span_; }
    size_t size() const { return span_.size(); }
    bool empty() const { return span_.empty(); }

    // The caller has checked the bounds.
    Buffer slice(size_t offset, size_t size) const { return {owner_, span_.subspan(offset, size)}; }

private:
    Buffer(std::shared_ptr<void> owner, std::span<std::byte> span)
        : owner_(std::move(owner)), span_(span) {}

    std::shared_ptr<void> owner_;
    std::span<std::byte> span_;
};

// Where an image's bytes come from. Files are read, never mapped: a mapped file that somebody
// truncates raises SIGBUS, and one on a stalled file system blocks at any access.
class ByteSource {
public:
    virtual ~ByteSource() = default;
    virtual uint64_t size() const = 0;
    // The most that one table of this file may take in memory.
    virtual uint64_t largest_table() const { return kMaxSectionBytes; }
    // The user who could have written these bytes, where that is known.
    virtual std::optional<uid_t> owner() const { return std::nullopt; }

    Status check_range(FileOffset offset, uint64_t count) const;

    // All of the range, or a failure.
    Result<Buffer> read(FileOffset offset, uint64_t count);

private:
    virtual Result<Buffer> read_within_bounds(FileOffset offset, uint64_t count) = 0;
};

// A container's root is not this machine's. So a file counts as root's only if its path leads to it
// from our own "/".
std::optional<uid_t> owner_of_file(int fd);

std::shared_ptr<ByteSource> source_in_memory(Buffer bytes, std::optional<uid_t> owner = {});

std::shared_ptr<ByteSource> source_in_file(UniqueFd fd, uint64_t size);

// `size` bytes of another source, from `start` on.
Result<std::shared_ptr<ByteSource>> source_within(std::shared_ptr<ByteSource> whole,
                                                  FileOffset start, uint64_t size);

}  // namespace numatop::sym
