#pragma once

#include "sym/elf/image.h"
#include "sym/unwind/rule.h"

// Rules for code that no call frame information covers.
namespace numatop::sym {

// The caller's frame pointer and the return address lie where the frame pointer points.
UnwindRule frame_pointer_rule(const UnwindRegisters& registers);

// For code that has left the stack as it was when it was called.
UnwindRule entry_rule(const ElfImage& image, const UnwindRegisters& registers);

// For the entry point and PLT stubs. `is_exact` is false for a return address that was stepped
// back.
std::optional<UnwindRule> rule_from_place(const ElfImage& image, LinkAddress address, bool is_exact,
                                          const UnwindRegisters& registers);

// Whether a direct call, as to a function that never returns, may end at this address.
bool may_follow_call(const ElfImage& image, LinkAddress address);

}  // namespace numatop::sym
