#include "sym/elf/byte_source.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/base/files.h"

namespace numatop::sym {
namespace {

// Such a buffer is a mapping of its own, so that evicting it gives the memory back.
constexpr uint64_t kLargeBuffer = 256 << 10;

class MemorySource final : public ByteSource {
public:
    MemorySource(Buffer bytes, std::optional<uid_t> owner)
        : bytes_(std::move(bytes)), owner_(owner) {}
    std::optional<uid_t> owner() const override { return owner_; }
    uint64_t size() const override { return bytes_.size(); }

private:
    Result<Buffer> read_within_bounds(FileOffset offset, uint64_t count) override {
        return bytes_.slice(raw(offset), count);
    }

    Buffer bytes_;
    std::optional<uid_t> owner_;
};

class FileSource final : public ByteSource {
public:
    FileSource(UniqueFd fd, uint64_t size) : fd_(std::move(fd)), size_(size) {}
    uint64_t size() const override { return size_; }
    std::optional<uid_t> owner() const override { return owner_of_file(fd_.get()); }

private:
    Result<Buffer> read_within_bounds(FileOffset offset, uint64_t count) override {
        Buffer buffer = TRY(Buffer::allocate_to_fill(count));
        TRY(read_at(fd_.get(), offset, buffer.writable()));
        return buffer;
    }

    UniqueFd fd_;
    uint64_t size_;
};

class PartSource final : public ByteSource {
public:
    PartSource(std::shared_ptr<ByteSource> whole, FileOffset start, uint64_t size)
        : whole_(std::move(whole)), start_(start), size_(size) {}
    uint64_t size() const override { return size_; }
    std::optional<uid_t> owner() const override { return whole_->owner(); }

private:
    Result<Buffer> read_within_bounds(FileOffset offset, uint64_t count) override {
        return whole_->read(start_ + raw(offset), count);
    }

    std::shared_ptr<ByteSource> whole_;
    FileOffset start_;
    uint64_t size_;
};

}  // namespace

Buffer::Buffer(std::string bytes) {
    auto text = std::make_shared<std::string>(std::move(bytes));
    span_ = std::as_writable_bytes(std::span(*text));
    owner_ = std::move(text);
}

Result<Buffer> Buffer::allocate(uint64_t size) {
    if (size < kLargeBuffer) {
        const auto bytes = std::make_shared_for_overwrite<std::byte[]>(size);
        return Buffer(bytes, {bytes.get(), size});
    }
    void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return fail_errno("cannot allocate {} bytes", size);
    return Buffer(std::shared_ptr<void>(pages, [size](void* start) { ::munmap(start, size); }),
                  {static_cast<std::byte*>(pages), size});
}

Result<Buffer> Buffer::allocate_to_fill(uint64_t size) {
    Buffer buffer = TRY(allocate(size));
    buffer.prepare_to_fill();
    return buffer;
}

void Buffer::prepare_to_fill() {
    constexpr size_t kMostOnTrust = 64 << 20;  // the size may be a damaged file's claim
    if (size() >= kLargeBuffer) {
        ::madvise(span_.data(), std::min(size(), kMostOnTrust), MADV_POPULATE_WRITE);
    }
}

Status ByteSource::check_range(FileOffset offset, uint64_t count) const {
    if (raw(offset) > size() || count > size() - raw(offset)) {
        return fail("it is cut short: {} bytes at offset {} lie past its end at {}", count,
                    raw(offset), size());
    }
    return {};
}

Result<Buffer> ByteSource::read(FileOffset offset, uint64_t count) {
    TRY(check_range(offset, count));
    if (count == 0) return Buffer{};
    return read_within_bounds(offset, count);
}

std::optional<uid_t> owner_of_file(int fd) {
    struct stat opened{}, named{};
    if (::fstat(fd, &opened) != 0) return std::nullopt;
    if (opened.st_uid != 0) return opened.st_uid;
    std::error_code error;
    const auto path = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", fd), error);
    const bool is_ours = !error && ::stat(path.c_str(), &named) == 0 &&
                         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
    return is_ours ? std::optional<uid_t>(0) : std::nullopt;
}

std::shared_ptr<ByteSource> source_in_memory(Buffer bytes, std::optional<uid_t> owner) {
    return std::make_shared<MemorySource>(std::move(bytes), owner);
}

std::shared_ptr<ByteSource> source_in_file(UniqueFd fd, uint64_t size) {
    return std::make_shared<FileSource>(std::move(fd), size);
}

Result<std::shared_ptr<ByteSource>> source_within(std::shared_ptr<ByteSource> whole,
                                                  FileOffset start, uint64_t size) {
    TRY(whole->check_range(start, size));
    return std::make_shared<PartSource>(std::move(whole), start, size);
}

}  // namespace numatop::sym
