#pragma once

#include "common/base/byte_cursor.h"

namespace numatop::sym::arm64 {

// Whether a function keeps its return address in the link register and takes no stack. The vDSO's
// functions do, and have no unwind table.
bool is_frameless(Bytes function);

}  // namespace numatop::sym::arm64
