#pragma once

#include <vector>

#include "common/base/result.h"
#include "sym/module.h"

namespace numatop::sym {

// The function around `offset`, disassembled, with its source lines between the instructions.
Result<std::vector<ListingLine>> list_function(Module& module, FileOffset offset);

}  // namespace numatop::sym
