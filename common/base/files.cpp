#include "common/base/files.h"

#include <dirent.h>
#include <fcntl.h>

#include <memory>

namespace numatop {

Result<UniqueFd> open_for_reading(const std::string& path) {
    UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (!fd) return fail_errno("cannot open {}", path);
    return fd;
}

Result<std::string> read_file(const std::string& path, size_t limit) {
    const UniqueFd fd = TRY(open_for_reading(path));
    std::string text;
    // procfs and sysfs do not state their sizes.
    for (size_t chunk = 4096; text.size() <= limit; chunk = text.size()) {
        const size_t start = text.size();
        text.resize(start + std::min(chunk - 1, limit - start) + 1);
        const auto space = std::as_writable_bytes(std::span(text).subspan(start));
        const auto got = read_up_to(fd.get(), space);
        if (!got)
            return make_failure(got.error().code, "cannot read {}", fmt::make_format_args(path));
        text.resize(start + *got);
        if (*got < space.size()) return text;
    }
    errno = EFBIG;
    return fail_errno("{} is over the limit of {} bytes", path, limit);
}

Result<size_t> read_up_to(int fd, std::span<std::byte> into) {
    size_t done = 0;
    while (done < into.size()) {
        const ssize_t got = TEMP_FAILURE_RETRY(::read(fd, into.data() + done, into.size() - done));
        if (got < 0) return fail_errno("cannot read");
        if (got == 0) break;
        done += got;
    }
    return done;
}

Status read_at(int fd, FileOffset offset, std::span<std::byte> into) {
    while (!into.empty()) {
        const ssize_t got = TEMP_FAILURE_RETRY(
            ::pread(fd, into.data(), into.size(), static_cast<off_t>(raw(offset))));
        if (got < 0) return fail_errno("cannot read at offset {}", raw(offset));
        if (got == 0) return fail("the file ends early, at or before offset {}", raw(offset));
        into = into.subspan(got);
        offset = offset + got;
    }
    return {};
}

Status write_all(int fd, Bytes bytes) {
    while (!bytes.empty()) {
        const ssize_t written = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
        if (written < 0) return fail_errno("cannot write");
        bytes = bytes.subspan(written);
    }
    return {};
}

Result<std::vector<std::string>> list_directory(const std::string& path) {
    const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(path.c_str()), ::closedir);
    if (!directory) return fail_errno("cannot list {}", path);
    std::vector<std::string> names;
    while (const dirent* entry = ::readdir(directory.get())) {
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") names.emplace_back(name);
    }
    return names;
}

}  // namespace numatop
