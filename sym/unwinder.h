#pragma once

#include <array>
#include <optional>
#include <vector>

#include "common/base/byte_cursor.h"
#include "sym/address_space.h"
#include "sym/unwind/rule.h"

namespace numatop::sym {

enum class Architecture : uint8_t { x86_64, i386, arm64, other };

// A thread as the interrupt found it.
struct StackSample {
    Architecture architecture = Architecture::x86_64;
    VirtualAddress pc{}, stack_pointer{}, frame_pointer{};
    std::optional<VirtualAddress> link_register;
    Bytes stack;  // from the stack pointer up

    // By DWARF number, with a bit in `known_registers` each. A few functions keep their frame in
    // one of these, and a stack that passes through them is cut where it is unknown.
    std::array<uint64_t, 16> registers{};
    uint16_t known_registers = 0;

    // For a Runtime: when it was, and the instruction near the pc that the sample is charged to.
    Time time{};
    std::optional<VirtualAddress> blamed;
};

class Unwinder {
public:
    static constexpr size_t kMaxFrames = 1024;

    // Appends the frames, innermost first, each at an address inside its own instruction: return
    // addresses are already stepped back. True if it reached the outermost frame.
    bool unwind(AddressSpace& space, const StackSample& sample, std::vector<Location>& frames);

    // Where the last stack ended, if a rule marked its outermost frame. Nothing above was read.
    std::optional<VirtualAddress> stack_top() const { return stack_top_; }

    // Whether the call at this place is the first of its thread.
    bool is_outermost(Location caller, Architecture architecture);

private:
    class FrameState;
    struct CachedRule {
        uint32_t module = 0;  // its code serial
        bool is_exact = false;
        std::optional<bool> may_be_caller;  // until it is asked
        FileOffset offset{};
        UnwindRule rule;
    };

    enum class End : uint8_t {
        outermost,  // a rule says so
        null,       // a return address or frame pointer of 0, as runtimes end their stacks
        cut,
    };

    // Appends the callers of the last frame, as if it had pushed `unrecorded_words` more than its
    // rule says.
    End walk(AddressSpace& space, const StackSample& sample, int unrecorded_words,
             std::vector<Location>& frames);
    CachedRule& cached_at(Location location, bool is_exact, const UnwindRegisters& registers);

    bool may_return_to(AddressSpace& space, VirtualAddress address,
                       const UnwindRegisters& registers);
    // For a frame that no table describes: its rule if that holds, else the next best, or none.
    UnwindRule checked(AddressSpace& space, const FrameState& state, const UnwindRule& rule,
                       bool is_exact);

    std::vector<CachedRule> cache_;  // by file and offset, so every process shares it
    std::optional<VirtualAddress> stack_top_;
};

}  // namespace numatop::sym
