#pragma once

#include "sym/hotspot/memory.h"
#include "sym/unwind/rule.h"

namespace numatop::sym::hotspot {

// The caller's registers, in terms of those of one frame.
struct FrameExit {
    Recovery stack_pointer, return_address, frame_pointer;
    bool is_by_jump = false;  // taken for a tail call, which not every jump to other code is

    // Of a whole frame of this size: it ends with the saved rbp and the return address.
    static FrameExit of_whole_frame(uint32_t frame_bytes);
};

struct ScannedCode {
    AddressRange range;
    // For a compiled method: whether the call that returns here has a record, and so a whole frame.
    // Empty for other code, where a computed jump is a tail call and not a switch.
    std::function<bool(VirtualAddress)> is_recorded_call;
    uint32_t frame_bytes = 0;
    enum class Role : uint8_t { other, adapter, exception } role = Role::other;
};

// HotSpot states a frame's size only for the calls that a collection may meet. Anywhere else,
// this follows the instructions from `pc` to such a call, or to a return.
std::optional<FrameExit> scan_to_exit(Memory& memory, const ScannedCode& code, VirtualAddress pc);

// DWARF's numbers.
constexpr uint8_t kRax = 0, kRbx = 3, kRdi = 5, kRbp = 6, kRsp = 7, kR11 = 11, kR13 = 13;

}  // namespace numatop::sym::hotspot
