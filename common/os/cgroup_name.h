#pragma once

#include <string>
#include <string_view>

#include "common/os/root.h"

namespace numatop::os {

// What people call the cgroup at `path`: redis.service, docker:web, k8s:shop/cart-5d8/server.
// Container names come from the runtimes' files, never their sockets; failing that, ids serve.
std::string readable_cgroup_name(const Root& root, std::string_view path);

}  // namespace numatop::os
