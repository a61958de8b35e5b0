#pragma once

#include <string_view>

#include "common/os/root.h"
#include "sym/elf/entries.h"

namespace numatop::sym {

// The function or object that the dynamic linker would find under this name: the default version
// of a defined, non-absolute, global or weak symbol of default or protected visibility.
Result<SymbolEntry> find_export(const ElfImage::Ptr& image, std::string_view name);

// Where that is in a running process, which is not stopped. `library` is a full path, a base name,
// or a base name without its version. The error's code is ENOENT where no mapped file matches.
Result<VirtualAddress> look_up_export(const os::Root& root, ProcessId pid, std::string_view library,
                                      std::string_view name);

}  // namespace numatop::sym
