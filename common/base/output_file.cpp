#include "common/base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/files.h"

namespace numatop {
namespace {

constexpr int kWriteFlags = O_WRONLY | O_CLOEXEC | O_NOCTTY;

Status write_named(int fd, std::string_view text, std::string_view name) {
    const Status written = write_all(fd, bytes_of(text));
    if (written) return {};
    errno = written.error().code;
    return fail_errno("cannot write {}", name);
}

Result<UniqueFd> open_existing(const std::string& path, const struct stat& entry,
                               OutputFile::Existing existing) {
    const bool is_link = S_ISLNK(entry.st_mode);
    if (is_link && entry.st_uid != 0 && entry.st_uid != ::geteuid()) {
        return fail("{} is a symbolic link of user {}; name the file itself, or remove the link",
                    path, entry.st_uid);
    }
    UniqueFd fd(::open(path.c_str(), kWriteFlags | (is_link ? 0 : O_NOFOLLOW)));
    struct stat target{};
    if (!fd || ::fstat(fd.get(), &target) != 0) return fail_errno("cannot write {}", path);
    if (!S_ISREG(target.st_mode)) return fd;
    if (existing == OutputFile::Existing::refuse && target.st_size > 0) {
        errno = EEXIST;
        return fail_errno("cannot create {}", path);
    }
    // Whoever holds the old file open must not see the new contents, so it is replaced.
    if (!is_link && ::unlink(path.c_str()) == 0) return UniqueFd();
    if (::ftruncate(fd.get(), 0) != 0 || ::fchmod(fd.get(), 0600) != 0) {
        return fail_errno("cannot replace {}", path);
    }
    return fd;
}

}  // namespace

Result<OutputFile> OutputFile::create(const std::string& path, Existing existing) {
    // Opening these by name would empty a log that they are appended to.
    const bool is_error = path == "/dev/stderr" || path == "/dev/fd/2";
    if (is_error || path.empty() || path == "-" || path == "/dev/stdout" || path == "/dev/fd/1") {
        const std::string name = is_error ? "standard error" : "standard output";
        UniqueFd fd(::fcntl(is_error ? STDERR_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
        if (!fd) return fail_errno("cannot write {}", name);
        return OutputFile(std::move(fd), name);
    }
    UniqueFd fd;
    if (struct stat entry{}; ::lstat(path.c_str(), &entry) == 0) {
        fd = TRY(open_existing(path, entry, existing));
    }
    if (!fd) fd.reset(::open(path.c_str(), kWriteFlags | O_CREAT | O_EXCL, 0600));
    if (!fd) return fail_errno("cannot create {}", path);
    return OutputFile(std::move(fd), path);
}

Status OutputFile::write(std::string_view text) const {
    return write_named(fd_.get(), text, name_);
}

Status print(std::string_view text) {
    return write_named(STDOUT_FILENO, text, "standard output");
}

}  // namespace numatop
