#pragma once

#include "sym/hotspot/inlining.h"
#include "sym/hotspot/interpreter.h"
#include "sym/runtime.h"

namespace numatop::sym::hotspot {

// Names and steps over the frames of HotSpot's generated code on x86-64. A step counts only if it
// leads to a place that a call returns to.
class FrameWalker {
public:
    FrameWalker(Memory& memory, const Layout& layout, JavaNames& names)
        : memory_(memory), layout_(layout), names_(names) {}

    // These three are as in Runtime.
    bool holds(VirtualAddress pc) { return code_cache_.holds(pc); }
    Location innermost_at(VirtualAddress pc, Time time);
    std::optional<Runtime::Frame> cross(const StackSample& sample, Runtime::Frame frame,
                                        std::vector<Location>& frames);

private:
    class Registers;
    using Caller = std::optional<Runtime::Frame>;

    Caller step_interpreted(const Registers& frame, std::vector<Location>& frames);
    Caller step_over_edge(const Registers& frame, const InterpreterEdges::Edge& edge,
                          std::vector<Location>& frames);
    Caller step_compiled(Blob& blob, const Registers& frame, std::vector<Location>& frames);
    Caller step_stub(Blob& blob, const Registers& frame, std::vector<Location>& frames);

    std::optional<FrameExit> exit_at(Blob& blob, VirtualAddress pc);
    enum class Callee : uint8_t { method, stub };
    Caller leave(const Registers& frame, const FrameExit& exit, Callee callee);
    bool follows_call(Blob& blob, VirtualAddress pc);

    Memory& memory_;
    const Layout& layout_;
    JavaNames& names_;
    Unloading unloading_{memory_, layout_};
    CodeCache code_cache_{memory_, layout_, unloading_};
    Methods methods_{memory_, layout_, unloading_, names_};
    Inlining inlining_{memory_, layout_, unloading_, code_cache_, methods_};
    std::optional<InterpreterEdges> edges_;
};

}  // namespace numatop::sym::hotspot
