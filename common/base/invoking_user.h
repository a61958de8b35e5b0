#pragma once

#include <sys/types.h>

#include <optional>

namespace numatop {

struct UserIds {
    uid_t uid = 0;
    gid_t gid = 0;
};

// Whoever made us root through sudo.
std::optional<UserIds> invoking_user();

// Under sudo, hands a file that we made to that user. A file system without owners is no failure.
void give_to_invoking_user(int fd);

}  // namespace numatop
