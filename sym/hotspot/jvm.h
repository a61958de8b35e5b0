#pragma once

#include <memory>

#include "sym/elf/image.h"
#include "sym/hotspot/layout.h"
#include "sym/runtime.h"

// HotSpot, read from outside through the tables that libjvm.so exports for debuggers. The process
// is never stopped or written to, so whatever is read may be half changed, and is checked.
namespace numatop::sym::hotspot {

class JavaNames;

std::shared_ptr<Runtime> open_jvm(ReadMemory read, FindExport find_export,
                                  std::shared_ptr<JavaNames> names);

// Of a running process, which has loaded `library` at `bias` above its link addresses.
std::shared_ptr<Runtime> open_jvm(ProcessId pid, ElfImage::Ptr library, uint64_t bias,
                                  std::shared_ptr<JavaNames> names);

}  // namespace numatop::sym::hotspot
