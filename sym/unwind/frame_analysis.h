#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "common/base/ids.h"
#include "sym/unwind/rule.h"

namespace numatop::sym {

// Copies a module's code from an offset on, and says how many bytes there were.
using ReadCode = std::function<size_t(FileOffset, std::span<std::byte>)>;

// Works a frame out from the instructions of one architecture. They cannot show all that a callee
// or an indirect jump does, so a rule counts only once it has led to a return address.
class FrameAnalysis {
public:
    virtual ~FrameAnalysis() = default;

    // From the way to a return. `is_exact` is false for a return address that was stepped back.
    virtual std::optional<UnwindRule> rule_from_exit(const ReadCode& read, FileOffset offset,
                                                     bool is_exact) const = 0;

    // From the way that led here, for code that never returns or leaves by an indirect jump. A
    // caller's prologue is searched for where the bounds of its function are unknown.
    virtual std::optional<UnwindRule> rule_from_entry(
        const ReadCode& read, FileOffset offset, bool is_exact,
        std::optional<Range<FileOffset>> function) const = 0;

    // Whether a call instruction ends just before `offset`. Nothing where the code is unreadable.
    virtual std::optional<bool> follows_call(const ReadCode& read, FileOffset offset) const = 0;
};

// Null for an architecture that has none.
const FrameAnalysis* frame_analysis_for(const UnwindRegisters& registers);

}  // namespace numatop::sym
