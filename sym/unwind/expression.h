#pragma once

#include "common/base/byte_cursor.h"
#include "common/base/ids.h"
#include "sym/unwind/rule.h"

namespace numatop::sym {

// Folds a DWARF expression of call frame information, for one address, into a Recovery. That
// covers what compilers, linkers and C libraries write: PLT stubs, realigned stacks and signal
// frames. `starts_with_cfa` is for the rule of a register, as opposed to that of the CFA itself.
Recovery fold_expression(Bytes expression, const UnwindRegisters& registers, LinkAddress pc,
                         bool starts_with_cfa);

// The value stored at the address that `address` yields.
Recovery dereferenced(Recovery address);

}  // namespace numatop::sym
