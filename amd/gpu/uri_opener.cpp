#include "amd/gpu/uri_opener.h"

#include <sys/stat.h>

#include "common/os/process_memory.h"

namespace numatop::gpu {
namespace {

constexpr uint64_t kLargestObjectInMemory = uint64_t{4} << 30;

class ProcessMemorySource final : public sym::ByteSource {
public:
    ProcessMemorySource(ProcessId pid, VirtualAddress start, uint64_t size)
        : pid_(pid), start_(start), size_(size) {}
    uint64_t size() const override { return size_; }
    std::optional<uid_t> owner() const override {
        struct stat status{};
        if (::stat(fmt::format("/proc/{}", raw(pid_)).c_str(), &status) != 0) return std::nullopt;
        return status.st_uid;
    }

private:
    Result<sym::Buffer> read_within_bounds(FileOffset offset, uint64_t count) override {
        sym::Buffer buffer = TRY(sym::Buffer::allocate(count));
        for (size_t done = 0; done < count;) {
            done += TRY(os::read_process_memory(pid_, start_ + raw(offset) + done,
                                                buffer.writable().subspan(done)));
        }
        return buffer;
    }

    ProcessId pid_;
    VirtualAddress start_;
    uint64_t size_;
};

}  // namespace

UriOpener::UriOpener(std::string symfs) : top_folder_(std::move(symfs)), finder_({}, nullptr) {}

UriOpener::UriOpener(const os::Root& root, ProcessId pid,
                     const std::vector<os::MemoryMapping>& mappings)
    : top_folder_(root.path(fmt::format("proc/{}/root/", raw(pid)))),
      working_folder_(root.path(fmt::format("proc/{}/cwd/", raw(pid)))),
      pid_(pid),
      finder_({.root = root}, nullptr) {
    for (const os::MemoryMapping& mapping : mappings) {
        if (mapping.inode != 0) mapped_files_.try_emplace(sym::plain_path(mapping), mapping);
    }
}

Result<std::shared_ptr<sym::HeldFile>> UriOpener::find_file(const std::string& path) {
    // A library may have been replaced on disk since the process loaded it.
    if (const auto mapped = mapped_files_.find(path); mapped != mapped_files_.end()) {
        return finder_.find(mapped->second, {&*pid_, 1});
    }
    constexpr uint64_t kUnknownDevice = 0;
    return finder_.keeper().hold(kUnknownDevice, path.starts_with('/')
                                                     ? sym::FilePlace{top_folder_, path}
                                                     : sym::FilePlace{"", working_folder_ + path});
}

Result<Source> UriOpener::open_file(const std::string& path) {
    if (const auto known = open_files_.find(path); known != open_files_.end()) return known->second;
    const auto file = find_file(path);
    if (!file) return fail("{}: {}", path, file.error().message);
    return open_files_[path] = *file;
}

Result<CodeObject> UriOpener::open(const Uri& uri) {
    const std::string name = format_uri(uri);
    if (uri.pid && uri.size > kLargestObjectInMemory) {
        return fail("{} is over the limit of {} bytes", name, kLargestObjectInMemory);
    }
    const Source whole =
        uri.pid ? std::make_shared<ProcessMemorySource>(
                      pid_.value_or(*uri.pid), VirtualAddress{uri.offset}, kLargestObjectInMemory)
                : TRY(open_file(uri.path));
    const FileOffset start{uri.pid ? 0 : uri.offset};
    const auto part = [&](uint64_t size) -> Result<Source> {
        auto source = sym::source_within(whole, start, size);
        if (!source) return fail("cannot read {}: {}", name, source.error().message);
        return source;
    };
    if (uri.size) return CodeObject::open(TRY(part(*uri.size)), name);
    const uint64_t rest = whole->size() - std::min(whole->size(), raw(start));
    const sym::ElfImage::Ptr unbounded = TRY(sym::ElfImage::open(TRY(part(rest)), name));
    return CodeObject::open(TRY(part(extent_of(*unbounded))), name);
}

}  // namespace numatop::gpu
