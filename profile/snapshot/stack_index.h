#pragma once

#include <span>
#include <vector>

#include "common/base/row_index.h"
#include "profile/snapshot/code.h"

namespace numatop {

// Keeps each stack only once in a pair of lists like those of a Code.
class StackIndex {
public:
    // The equal stack in the lists, to which it is added if they have none.
    StackId intern(std::span<const FrameId> frames, StackEnd end, std::vector<Stack>& stacks,
                   std::vector<FrameId>& stack_frames);

private:
    RowIndex index_;
};

}  // namespace numatop
