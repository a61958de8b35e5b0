#pragma once

#include <functional>

#include "profile/timer/address/recipe.h"

namespace numatop::timer {

using CodePosition = int32_t;  // bytes from the start of a stretch of code

// All that differs between architectures. Each has a folder beside this file.
class InstructionSet {
public:
    // Gives the recipe for the samples at a position in one function.
    using Function = std::function<Recipe(CodePosition pc)>;

    virtual ~InstructionSet() = default;

    // `code` starts with an instruction. The result keeps its own copy.
    virtual Function read_function(Bytes code) const = 0;

    // For code in which only `pc` is known to start an instruction.
    virtual Recipe recipe_in_window(Bytes code, CodePosition pc) const = 0;

    // For a sample of the kernel, whose code is not read.
    virtual RecoveredAccess kernel_copy_in(const perf::Sample& sample) const = 0;

    // Also true where the sample lacks the register that would tell.
    virtual bool may_hold(Condition condition, const perf::UserRegisters& registers) const = 0;
};

const InstructionSet& x86_instructions(bool is_32_bit, Skid skid);
// Null without the decoder's library.
const InstructionSet* arm64_instructions(Skid skid);

}  // namespace numatop::timer
