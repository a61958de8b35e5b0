#pragma once

#include "common/base/byte_cursor.h"

namespace numatop::sym::arm64 {

// Whether a function keeps its return address in the link register and takes no stack. The vDSO's
// functions do, and have no unwind table.
bool is_frameless(Bytes function);

// Whether the code from here on has yet to make its frame, or has already left it. The frame
// pointer is then its caller's.
bool is_outside_its_frame(Bytes code);

}  // namespace numatop::sym::arm64
