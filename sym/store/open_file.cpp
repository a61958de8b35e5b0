#include "sym/store/open_file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include <thread>

#include "common/base/files.h"

namespace numatop::sym {
namespace {

bool is_disk_file_system(uint32_t type) {
    return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC;
}

// An O_PATH descriptor: naming a FIFO or a device this way has no effect on it.
Result<UniqueFd> name_file(const FilePlace& place) {
    if (!place.root.empty()) {
        const UniqueFd root(::open(place.root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
        if (!root) return fail_errno("cannot open {}", place.root);
        open_how how{.flags = O_PATH | O_CLOEXEC,
                     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
        UniqueFd fd(::syscall(SYS_openat2, root.get(), place.path.c_str(), &how, sizeof(how)));
        if (fd) return fd;
        // Before Linux 5.6, or under a seccomp filter, only the callers' identity checks remain.
        if (errno != ENOSYS && errno != EPERM && errno != EAGAIN)
            return fail_errno("cannot open it");
    }
    UniqueFd fd(::open((place.root + place.path).c_str(), O_PATH | O_CLOEXEC));
    if (!fd) return fail_errno("cannot open it");
    return fd;
}

// From the kernel's cache, so it never waits for a server.
Result<OpenFile::Facts> facts_of(int fd) {
    struct statx status{};
    if (::statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) != 0) {
        return fail_errno("cannot examine it");
    }
    if (!S_ISREG(status.stx_mode)) return fail("it is not a regular file");
    const Time modified(status.stx_mtime.tv_sec * uint64_t{1'000'000'000} +
                        status.stx_mtime.tv_nsec);
    return OpenFile::Facts{{makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino,
                            status.stx_size, modified},
                           status.stx_uid,
                           status.stx_nlink == 0};
}

}  // namespace

Result<std::shared_ptr<UniqueFd>> hold_folder(StallGuard& guard, uint64_t device,
                                              const FilePlace& place) {
    return guard.run(device, [place]() -> Result<std::shared_ptr<UniqueFd>> {
        return std::make_shared<UniqueFd>(TRY(name_file(place)));
    });
}

Result<std::shared_ptr<OpenFile>> OpenFile::open_unguarded(const FilePlace& place) {
    const UniqueFd name = TRY(name_file(place));
    TRY(facts_of(name.get()));
    struct statfs volume{};
    if (::fstatfs(name.get(), &volume) != 0) return fail_errno("cannot examine its file system");
    auto file = std::make_shared<OpenFile>();
    file->file_system_ = volume.f_type;
    // O_NONBLOCK declines to wait for another process's lease.
    file->fd_ = std::make_shared<UniqueFd>(::open(
        fmt::format("/proc/self/fd/{}", name.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!*file->fd_) return fail_errno("cannot open it");
    file->facts_ = TRY(facts_of(file->fd_->get()));
    if (int generation[2] = {}; is_disk_file_system(file->file_system_) &&
                                ::ioctl(file->fd_->get(), FS_IOC_GETVERSION, generation) == 0) {
        file->generation_ = generation[0];
    }
    return file;
}

Result<std::shared_ptr<OpenFile>> OpenFile::open(const std::shared_ptr<StallGuard>& guard,
                                                 uint64_t device, const FilePlace& place) {
    auto file = TRY(guard->run(device, [place] { return open_unguarded(place); }));
    file->guard_ = guard;
    file->blamed_device_ = device;
    return file;
}

OpenFile::~OpenFile() {
    // Closing a FUSE file waits for its daemon.
    if (file_system_ == FUSE_SUPER_MAGIC) std::thread([fd = std::move(fd_)] {}).detach();
}

Result<OpenFile::Facts> OpenFile::facts_now() const {
    return facts_of(fd_->get());
}

std::optional<uid_t> OpenFile::owner() const {
    const auto ask = [fd = fd_]() -> Result<std::optional<uid_t>> {
        return owner_of_file(fd->get());
    };
    return guard_->run(blamed_device_, ask).value_or(std::nullopt);
}

bool OpenFile::has_two_device_numbers() const {
    return file_system_ == BTRFS_SUPER_MAGIC || file_system_ == OVERLAYFS_SUPER_MAGIC;
}

Result<Buffer> OpenFile::read(FileOffset offset, uint64_t count) const {
    constexpr uint64_t kPiece = 1 << 20;  // what even a slow disk delivers within the limit
    Buffer buffer = TRY(Buffer::allocate_to_fill(count));
    for (uint64_t done = 0; done < count;) {
        Buffer piece = buffer.slice(done, std::min(kPiece, count - done));
        const iovec space{piece.writable().data(), piece.size()};
        // What is in the page cache needs no second thread.
        const int flags = file_system_ == TMPFS_MAGIC ? 0 : RWF_NOWAIT;
        const ssize_t got = file_system_ == TMPFS_MAGIC || is_disk_file_system(file_system_)
                                ? ::preadv2(fd_->get(), &space, 1, raw(offset) + done, flags)
                                : -1;
        if (got <= 0) {
            TRY(guard_->run(blamed_device_, [fd = fd_, at = offset + done, piece] {
                return read_at(fd->get(), at, Buffer(piece).writable());
            }));
        }
        done += got > 0 ? got : piece.size();
    }
    return buffer;
}

}  // namespace numatop::sym
