#include "common/os/open_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace numatop::os {

std::optional<OpenFile> describe_open_file(const Root& root, ThreadId task, int descriptor) {
    const std::string link = fmt::format("proc/{}/fd/{}", raw(task), descriptor);
    const std::optional<std::string> path = root.read_link(link);
    struct statx status{};
    if (!path || ::statx(AT_FDCWD, root.path(link).c_str(), AT_STATX_DONT_SYNC,
                         STATX_TYPE | STATX_INO, &status) != 0) {
        return std::nullopt;
    }
    if (S_ISFIFO(status.stx_mode)) return OpenFile{OpenFile::Kind::pipe};
    if (S_ISSOCK(status.stx_mode)) return OpenFile{OpenFile::Kind::socket};
    // The files of these two are made up as they are read.
    const bool is_cached = S_ISREG(status.stx_mode) && path->starts_with('/') &&
                           !path->starts_with("/proc/") && !path->starts_with("/sys/");
    if (!is_cached) return OpenFile{};
    return OpenFile{OpenFile::Kind::file, *path,
                    makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino};
}

}  // namespace numatop::os
