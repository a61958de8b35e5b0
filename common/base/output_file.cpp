#include "common/base/output_file.h"

#include <fcntl.h>

#include <cstdio>
#include <random>

#include "common/base/files.h"
#include "common/base/invoking_user.h"
#include "common/base/output_place.h"

namespace numatop {
namespace {

constexpr int kWriteFlags = O_WRONLY | O_CLOEXEC | O_NOCTTY;

Status write_named(int fd, std::string_view text, std::string_view name) {
    const Status written = write_all(fd, bytes_of(text));
    if (written) return {};
    errno = written.error().code;
    return fail_errno("cannot write {}", name);
}

bool is_unchanged(const struct stat& before, const struct stat& now) {
    const auto stamp = [](const struct stat& file) {
        return std::tuple(file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    };
    return stamp(before) == stamp(now);
}

// What would make the rename fail is found before a run is spent on it.
Status check_replaceable(const OutputPlace& place, const std::string& path) {
    if (::faccessat(place.folder.get(), place.name.c_str(), W_OK, AT_EACCESS) != 0)
        return fail_errno("cannot replace {}", path);
    struct statx file{};
    ::statx(place.folder.get(), place.name.c_str(), AT_SYMLINK_NOFOLLOW, 0, &file);
    if ((file.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) return {};
    return fail("cannot replace {}, which is a mount point; redirect standard output to it", path);
}

}  // namespace

class OutputFile::Draft {
public:
    Draft(OutputPlace place, const std::optional<struct stat>& earlier)
        : place_(std::move(place)),
          earlier_(earlier),
          name_(fmt::format("{:.200}.{:08x}.new", place_.name, std::random_device{}())) {}
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft() {
        if (has_name_) ::unlinkat(folder(), name_.c_str(), 0);
    }

    bool would_replace_a_file() const { return earlier_.has_value(); }

    // Without a name, not even `kill -9` leaves it behind. NFS has no such files.
    UniqueFd open() {
        UniqueFd fd(::openat(folder(), ".", kWriteFlags | O_TMPFILE, 0600));
        if (fd) return fd;
        fd.reset(::openat(folder(), name_.c_str(), kWriteFlags | O_CREAT | O_EXCL, 0600));
        has_name_ = static_cast<bool>(fd);
        return fd;
    }

    Status publish(int fd, const std::string& path) {
        // Some file systems tell of a full disk only now.
        if (earlier_ && ::fdatasync(fd) != 0) return fail_errno("cannot write {}", path);
        if (!has_name_ && ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", fd).c_str(), folder(),
                                   name_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
            return fail_errno("cannot create {}", path);
        }
        has_name_ = false;  // it is whole, so it stays whatever happens
        if (const auto now = place_.entry(); now && !(earlier_ && is_unchanged(*earlier_, *now))) {
            return fail("{} was written by something else meanwhile; ours is beside it as {}", path,
                        name_);
        }
        if (::renameat(folder(), name_.c_str(), folder(), place_.name.c_str()) == 0) return {};
        return fail_errno("the output is in {}, since it cannot replace {}", name_, path);
    }

private:
    int folder() const { return place_.folder.get(); }

    OutputPlace place_;
    std::optional<struct stat> earlier_;
    std::string name_;
    bool has_name_ = false;
};

Result<OutputFile> OutputFile::create(const std::string& path, Existing existing) {
    // Opening these by name would empty a log that they are appended to.
    const bool is_error = path == "/dev/stderr" || path == "/dev/fd/2";
    if (is_error || path.empty() || path == "-" || path == "/dev/stdout" || path == "/dev/fd/1") {
        const std::string name = is_error ? "standard error" : "standard output";
        UniqueFd fd(::fcntl(is_error ? STDERR_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
        if (!fd) return fail_errno("cannot write {}", name);
        return OutputFile(std::move(fd), name);
    }
    OutputPlace place = TRY(find_output_place(path));
    const std::optional<struct stat> earlier = place.entry();
    if (earlier && !S_ISREG(earlier->st_mode)) {
        // A link here stands for a descriptor that the shell has opened, as /dev/fd/3 does.
        UniqueFd fd(::openat(place.folder.get(), place.name.c_str(),
                             kWriteFlags | (S_ISLNK(earlier->st_mode) ? O_APPEND : O_NOFOLLOW)));
        if (!fd) return fail_errno("cannot write {}", path);
        return OutputFile(std::move(fd), path);
    }
    if (earlier && existing == Existing::refuse && earlier->st_size > 0) {
        errno = EEXIST;
        return fail_errno("cannot create {}", path);
    }
    if (earlier) TRY(check_replaceable(place, path));
    auto draft = std::make_shared<Draft>(std::move(place), earlier);
    UniqueFd fd = draft->open();
    if (!fd) return fail_errno("cannot create {}", path);
    give_to_invoking_user(fd.get());
    return OutputFile(std::move(fd), path, std::move(draft));
}

Status OutputFile::write(std::string_view text) const {
    return write_named(fd_.get(), text, name_);
}

Status OutputFile::publish() {
    return draft_ ? std::exchange(draft_, nullptr)->publish(fd_.get(), name_) : Status{};
}

bool OutputFile::would_replace_a_file() const {
    return draft_ && draft_->would_replace_a_file();
}

Status print(std::string_view text) {
    return write_named(STDOUT_FILENO, text, "standard output");
}

}  // namespace numatop
