#pragma once

#include <sys/mman.h>

#include <cstdlib>

#include "common/base/files.h"

namespace numatop::test {

// For readers that take a descriptor. It stands at the start of the bytes.
inline UniqueFd memory_file(Bytes bytes) {
    UniqueFd file(::memfd_create("input", MFD_CLOEXEC));
    if (!file || !write_all(file.get(), bytes)) std::abort();
    ::lseek(file.get(), 0, SEEK_SET);
    return file;
}

}  // namespace numatop::test
