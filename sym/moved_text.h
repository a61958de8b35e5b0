#pragma once

#include <optional>

#include "common/os/memory_maps.h"
#include "sym/elf/image.h"
#include "sym/module.h"

namespace numatop::sym {

// A program that wants its code on huge pages copies it, and maps the copy where the file was.
// Yields the part of `code` that is such a copy of `image`, as a mapping of that file. `original`
// is any other mapping of the same loading of the file, and `memory` reads the process.
std::optional<os::MemoryMapping> moved_text_in(AddressRange code, const ElfImage& image,
                                               const os::MemoryMapping& original,
                                               const ReadCode& memory);

}  // namespace numatop::sym
