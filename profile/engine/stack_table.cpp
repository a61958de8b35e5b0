#include "profile/engine/stack_table.h"

namespace numatop {

FrameId StackTable::intern(sym::Location location) {
    const auto [it, is_new] = frame_ids_.try_emplace({location.module, location.offset},
                                                     static_cast<FrameId>(frames_.size()));
    if (is_new) {
        frames_.push_back({location, {}});
        if (location.module != nullptr && !modules_.contains(location.module)) {
            modules_.emplace(location.module, location.module->shared_from_this());
        }
    }
    return it->second;
}

StackId StackTable::intern(std::span<const FrameId> frames, StackEnd end) {
    return stack_index_.intern(frames, end, stacks_, stack_frames_);
}

StackId StackTable::adopt(StackTable& other, StackId stack) {
    std::vector<FrameId> frames;
    for (const FrameId frame : other.frames_of(stack)) {
        frames.push_back(intern(other[frame].location));
        (*this)[frames.back()] = other[frame];
    }
    return intern(frames, other[stack].end);
}

size_t StackTable::bytes() const {
    constexpr size_t kPerFrame = 160, kPerStack = 48;  // with their names and hash slots
    return frames_.size() * kPerFrame + stacks_.size() * kPerStack +
           stack_frames_.size() * sizeof(FrameId);
}

}  // namespace numatop
