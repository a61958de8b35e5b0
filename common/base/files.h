#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/base/byte_cursor.h"
#include "common/base/ids.h"
#include "common/base/result.h"
#include "common/base/unique_fd.h"

namespace numatop {

Result<UniqueFd> open_for_reading(const std::string& path);

// A file longer than `limit` is refused with EFBIG.
Result<std::string> read_file(const std::string& path, size_t limit = size_t{64} << 20);

// Fills `into` unless the input ends first, and says how many bytes it got.
Result<size_t> read_up_to(int fd, std::span<std::byte> into);

// Fills `into` or fails; the end of the file is a failure too.
Status read_at(int fd, FileOffset offset, std::span<std::byte> into);

Status write_all(int fd, Bytes bytes);

// Entry names without "." and "..", in no order.
Result<std::vector<std::string>> list_directory(const std::string& path);

}  // namespace numatop
