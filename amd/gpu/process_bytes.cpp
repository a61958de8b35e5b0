#include "amd/gpu/process_bytes.h"

#include <sys/stat.h>

namespace numatop::gpu {
namespace {

class ProcessMemorySource final : public sym::ByteSource {
public:
    ProcessMemorySource(ProcessId pid, ReadMemory read, VirtualAddress start, uint64_t size)
        : pid_(pid), read_(std::move(read)), start_(start), size_(size) {}
    uint64_t size() const override { return size_; }
    std::optional<uid_t> owner() const override {
        struct stat status{};
        if (::stat(fmt::format("/proc/{}", raw(pid_)).c_str(), &status) != 0) return std::nullopt;
        return status.st_uid;
    }

private:
    Result<sym::Buffer> read_within_bounds(FileOffset offset, uint64_t count) override {
        sym::Buffer buffer = TRY(sym::Buffer::allocate(count));
        for (size_t done = 0; done < count;)
            done += TRY(read_(start_ + raw(offset) + done, buffer.writable().subspan(done)));
        return buffer;
    }

    ProcessId pid_;
    ReadMemory read_;
    VirtualAddress start_;
    uint64_t size_;
};

class WatchedSource final : public sym::ByteSource {
public:
    WatchedSource(Source source, sym::Buffer first_page)
        : source_(std::move(source)), first_page_(std::move(first_page)) {}
    uint64_t size() const override { return source_->size(); }
    std::optional<uid_t> owner() const override { return source_->owner(); }

private:
    Result<sym::Buffer> read_within_bounds(FileOffset offset, uint64_t count) override {
        if (raw(offset) + count <= first_page_.size()) return first_page_.slice(raw(offset), count);
        sym::Buffer bytes = TRY(source_->read(offset, count));
        const sym::Buffer now = TRY(source_->read(FileOffset{}, first_page_.size()));
        if (text_of(now.bytes()) == text_of(first_page_.bytes())) return bytes;
        return fail("the process has put something else in its place");
    }

    Source source_;
    sym::Buffer first_page_;
};

}  // namespace

Source source_in_process(ProcessId pid, ReadMemory read, VirtualAddress start, uint64_t size) {
    return std::make_shared<ProcessMemorySource>(pid, std::move(read), start, size);
}

Result<Source> while_unchanged(Source source) {
    constexpr uint64_t kWatchedBytes = 4096;
    sym::Buffer first_page =
        TRY(source->read(FileOffset{}, std::min(source->size(), kWatchedBytes)));
    return std::make_shared<WatchedSource>(std::move(source), std::move(first_page));
}

}  // namespace numatop::gpu
