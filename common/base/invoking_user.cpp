#include "common/base/invoking_user.h"

#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include <tuple>

#include "common/base/text.h"

namespace numatop {
namespace {

std::optional<uint32_t> id_from_environment(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr ? parse_integer<uint32_t>(value) : std::nullopt;
}

}  // namespace

std::optional<UserIds> invoking_user() {
    const uid_t uid = id_from_environment("SUDO_UID").value_or(0);
    if (::geteuid() != 0 || uid == 0) return std::nullopt;
    if (const auto gid = id_from_environment("SUDO_GID")) return UserIds{uid, *gid};
    const passwd* account = ::getpwuid(uid);
    return UserIds{uid, account != nullptr ? account->pw_gid : uid};
}

void give_to_invoking_user(int fd) {
    if (const auto user = invoking_user())
        std::ignore = ::fchownat(fd, "", user->uid, user->gid, AT_EMPTY_PATH);
}

}  // namespace numatop
