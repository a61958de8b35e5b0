#pragma once

#include <functional>

#include "profile/engine/code_builder.h"

namespace numatop {

// Names a process's objects by their sites and, with DWARF, by their variables, and groups small
// ones by their types. The fields must have been added. It may be called again, to read DWARF.
void name_objects(const ModuleDirectory& modules, Process& process, Code& code, bool reads_dwarf,
                  const std::function<void()>& meanwhile);

}  // namespace numatop
