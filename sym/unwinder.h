#pragma once

#include <optional>
#include <vector>

#include "common/base/byte_cursor.h"
#include "sym/address_space.h"

namespace numatop::sym {

enum class Architecture : uint8_t { x86_64, i386, arm64, other };

// A thread as the interrupt found it.
struct StackSample {
    Architecture architecture = Architecture::x86_64;
    VirtualAddress pc{}, stack_pointer{}, frame_pointer{};
    std::optional<VirtualAddress> link_register;
    Bytes stack;  // from the stack pointer up
};

class Unwinder {
public:
    // Appends the frames, innermost first, each at an address inside its own instruction: return
    // addresses are already stepped back. True if it reached the outermost frame.
    bool unwind(AddressSpace& space, const StackSample& sample, std::vector<Location>& frames);
};

}  // namespace numatop::sym
