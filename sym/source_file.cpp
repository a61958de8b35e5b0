#include "sym/source_file.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <future>

#include "common/base/files.h"
#include "sym/store/stall_guard.h"
#include "sym/store_options.h"

namespace numatop::sym {
namespace {

Result<std::string> read_regular_file(const std::string& path) {
    // O_PATH neither waits for a FIFO nor wakes a device.
    const UniqueFd place(::open(path.c_str(), O_PATH | O_CLOEXEC));
    struct stat status{};
    if (!place || ::fstat(place.get(), &status) != 0) return fail_errno("cannot open {}", path);
    if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", path);
    if (static_cast<uint64_t>(status.st_size) > kMaxSourceBytes) {
        return fail("{} is longer than {} MiB", path, kMaxSourceBytes >> 20);
    }
    const UniqueFd file(
        ::open(fmt::format("/proc/self/fd/{}", place.get()).c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return fail_errno("cannot open {}", path);
    // Reading no more than the stated size keeps out /proc, whose files state 0.
    std::string text(status.st_size, '\0');
    text.resize(TRY(read_up_to(file.get(), std::as_writable_bytes(std::span(text)))));
    return text;
}

// The C library's wrappers would change every thread. The real and saved ids stay root's, so the
// user cannot signal or trace this one.
Status become_in_this_thread(uid_t user) {
    if (::syscall(SYS_setgroups, 0, nullptr) != 0 ||
        ::syscall(SYS_setresgid, -1, kNobody, -1) != 0 ||
        ::syscall(SYS_setresuid, -1, user, -1) != 0) {
        return fail_errno("cannot take the rights of user {}", user);
    }
    return {};
}

Result<std::string> read_as(uid_t owner, const std::string& path) {
    if (::geteuid() != 0 || owner == 0) return read_regular_file(path);
    const int dumpable = ::prctl(PR_GET_DUMPABLE);  // a change of user clears it for the process
    auto text = std::async(std::launch::async, [&]() -> Result<std::string> {
                    TRY(become_in_this_thread(owner));
                    return read_regular_file(path);
                }).get();
    ::prctl(PR_SET_DUMPABLE, dumpable);
    return text;
}

}  // namespace

Result<std::string> read_source_file(const std::string& path, uid_t owner) {
    // A path does not tell its device, so while one read hangs no source is read at all.
    static thread_local StallGuard guard(StoreOptions{}.stall_limit);
    return guard.run(0, [path, owner] { return read_as(owner, path); });
}

}  // namespace numatop::sym
