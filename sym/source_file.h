#pragma once

#include <sys/types.h>

#include <string>

#include "common/base/result.h"

namespace numatop::sym {

constexpr uid_t kNobody = 65534;
constexpr size_t kMaxSourceBytes = size_t{16} << 20;

// Reads a file that a binary's DWARF names. Whoever owns the binary chose that path, and it could
// be /etc/shadow. So root opens it with the rights of `owner` alone, without their groups.
Result<std::string> read_source_file(const std::string& path, uid_t owner);

}  // namespace numatop::sym
