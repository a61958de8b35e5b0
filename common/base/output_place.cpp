#include "common/base/output_place.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <array>
#include <climits>
#include <deque>
#include <filesystem>

#include "common/base/invoking_user.h"

namespace numatop {
namespace {

constexpr int kMostLinks = 40;  // as in the kernel

bool is_trusted(uid_t owner) {
    const auto user = invoking_user();
    return owner == 0 || owner == ::geteuid() || (user && owner == user->uid);
}

bool is_in_proc(int fd) {
    struct statfs volume{};
    return ::fstatfs(fd, &volume) == 0 && volume.f_type == PROC_SUPER_MAGIC;
}

// Whether somebody else could have put this link or pipe here to catch what we write.
bool may_be_a_trap(const struct stat& entry, int folder_fd, bool is_last) {
    struct stat folder{};
    if (is_trusted(entry.st_uid) || is_in_proc(folder_fd)) return false;
    if (::fstat(folder_fd, &folder) != 0) return true;
    if (S_ISFIFO(entry.st_mode)) return (folder.st_mode & S_IWOTH) != 0;
    return S_ISLNK(entry.st_mode) &&
           (is_last || !is_trusted(folder.st_uid) || (folder.st_mode & (S_IWGRP | S_IWOTH)) != 0);
}

void put_in_front(std::deque<std::string>& steps, const std::filesystem::path& path) {
    steps.insert(steps.begin(), path.begin(), path.end());
}

}  // namespace

std::optional<struct stat> OutputPlace::entry() const {
    struct stat found{};
    if (::fstatat(folder.get(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) return {};
    return found;
}

Result<OutputPlace> find_output_place(const std::string& path, MissingFolders missing) {
    constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    OutputPlace place{UniqueFd(::open(path.starts_with('/') ? "/" : ".", kFolderFlags))};
    std::deque<std::string> steps;
    put_in_front(steps, path);
    for (int links = 0; place.folder;) {
        place.name = steps.front().empty() ? "." : steps.front();
        steps.pop_front();
        const int folder = place.folder.get();
        const auto entry = place.entry();
        const bool is_link = entry && S_ISLNK(entry->st_mode);
        if (entry && may_be_a_trap(*entry, folder, steps.empty())) {
            return fail("cannot write {}: {} is a {} of user {}; name another file, or remove it",
                        path, place.name, is_link ? "symbolic link" : "pipe", entry->st_uid);
        }
        if (is_link && !is_in_proc(folder)) {
            std::array<char, PATH_MAX> target{};
            errno = ELOOP;
            if (++links > kMostLinks ||
                ::readlinkat(folder, place.name.c_str(), target.data(), target.size() - 1) <= 0) {
                break;
            }
            put_in_front(steps, target.data());
            continue;
        }
        if (steps.empty()) return place;
        const bool makes = !entry && missing == MissingFolders::make;
        if (makes && ::mkdirat(folder, place.name.c_str(), 0777) != 0) break;
        place.folder = UniqueFd(
            ::openat(folder, place.name.c_str(), kFolderFlags | (is_link ? 0 : O_NOFOLLOW)));
        if (makes && place.folder) give_to_invoking_user(place.folder.get());
    }
    return fail_errno("cannot create {}", path);
}

}  // namespace numatop
