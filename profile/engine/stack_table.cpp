#include "profile/engine/stack_table.h"

#include <absl/strings/string_view.h>

#include <algorithm>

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
    const absl::string_view bytes(reinterpret_cast<const char*>(frames.data()),
                                  frames.size_bytes());
    const auto hash = static_cast<uint32_t>(absl::HashOf(bytes, end));
    const uint32_t stack = stack_index_.find_or_add(hash, stacks_.size(), [&](uint32_t other) {
        return stacks_[other].end == end && std::ranges::equal(frames, frames_of(StackId{other}));
    });
    if (stack == stacks_.size()) {
        stacks_.push_back({static_cast<uint32_t>(stack_frames_.size()),
                           static_cast<uint32_t>(frames.size()), end});
        stack_frames_.insert(stack_frames_.end(), frames.begin(), frames.end());
    }
    return StackId{stack};
}

StackId StackTable::adopt(StackTable& other, StackId stack) {
    std::vector<FrameId> frames;
    for (const FrameId frame : other.frames_of(stack)) {
        frames.push_back(intern(other[frame].location));
        (*this)[frames.back()].name = other[frame].name;
    }
    return intern(frames, other[stack].end);
}

size_t StackTable::bytes() const {
    constexpr size_t kPerFrame = 160, kPerStack = 48;  // with their names and hash slots
    return frames_.size() * kPerFrame + stacks_.size() * kPerStack +
           stack_frames_.size() * sizeof(FrameId);
}

}  // namespace numatop
