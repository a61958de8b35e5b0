#pragma once

#include "cli/command.h"

namespace numatop::cli {

void declare_codeobj_edit(Command command);

}  // namespace numatop::cli
