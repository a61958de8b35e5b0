#pragma once

#include "common/base/range_map.h"
#include "sym/hotspot/frame_scan.h"
#include "sym/hotspot/layout.h"

namespace numatop::sym::hotspot {

// An interpreted frame hangs from rbp. Below it are the caller's rsp, the Method and, eight words
// down, the address of the bytecode.
constexpr int kCallerStackSlot = -8, kMethodSlot = -24, kBytecodeSlot = -64;
constexpr FrameExit kInterpretedExit{Recovery::load(kRbp, kCallerStackSlot),
                                     Recovery::load(kRbp, 8), Recovery::load(kRbp, 0)};

// The stretches of the interpreter in which rbp is not its own: before it has built a method's
// frame, and after it has taken it down.
class InterpreterEdges {
public:
    struct Edge {
        FrameExit exit;
        bool is_entry = false;  // the Method is in rbx, and the return address may be in rax
    };

    static std::optional<InterpreterEdges> read(Memory& memory, const Layout& layout);

    const Edge* at(VirtualAddress pc) const {
        const auto* entry = edges_.find(pc);
        return entry != nullptr ? &entry->value : nullptr;
    }

private:
    void add_entry(VirtualAddress start, std::string_view code);
    void add_returns(VirtualAddress start, std::string_view code);

    RangeMap<Edge> edges_;
};

}  // namespace numatop::sym::hotspot
