#pragma once

#include <optional>
#include <vector>

#include "sym/location.h"

namespace numatop::sym {

struct StackSample;

// A virtual machine in one running process, which knows the code that it generated. What lies at
// an address changes, so its frames are named as they are met: their locations are in a module of
// names, and outlast the code.
class Runtime {
public:
    struct Frame {
        VirtualAddress pc{}, stack_pointer{};
        std::optional<VirtualAddress> frame_pointer;
        bool is_exact = false;  // interrupted at the pc, and not returning to it
    };

    virtual ~Runtime() = default;

    virtual bool holds(VirtualAddress pc) = 0;

    // For a sample without a stack.
    virtual Location innermost_at(VirtualAddress pc, Time time) = 0;

    // Appends `frame` and its callers as far as they are the runtime's, at least one location, and
    // yields the first caller that is not. Nothing where the chain is cut.
    virtual std::optional<Frame> cross(const StackSample& sample, Frame frame,
                                       std::vector<Location>& frames) = 0;

    virtual std::optional<AddressRange> heap() = 0;

    // Why it holds no code; else empty.
    virtual const std::string& problem() const = 0;
};

}  // namespace numatop::sym
