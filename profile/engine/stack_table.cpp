#include "profile/engine/stack_table.h"

#include <absl/strings/string_view.h>

#include <algorithm>
#include <utility>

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
    constexpr uint32_t kInUse = uint32_t{1} << 31;
    const absl::string_view bytes(reinterpret_cast<const char*>(frames.data()),
                                  frames.size_bytes());
    const uint32_t hash = absl::HashOf(bytes, end) | kInUse;
    if (2 * stacks_.size() >= slots_.size()) grow_slots();
    for (size_t index = hash;; ++index) {
        Slot& slot = slots_[index & (slots_.size() - 1)];
        if (slot.hash == 0) {
            slot = {hash, static_cast<StackId>(stacks_.size()),
                    static_cast<uint32_t>(stack_frames_.size())};
            stacks_.push_back({slot.first_frame, static_cast<uint32_t>(frames.size()), end});
            stack_frames_.insert(stack_frames_.end(), frames.begin(), frames.end());
            return slot.stack;
        }
        const Stack& stack = (*this)[slot.stack];
        if (slot.hash == hash && stack.count == frames.size() && stack.end == end &&
            std::equal(frames.begin(), frames.end(), stack_frames_.begin() + slot.first_frame)) {
            return slot.stack;
        }
    }
}

void StackTable::grow_slots() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.hash == 0) continue;
        size_t index = slot.hash;
        while (slots_[index & (slots_.size() - 1)].hash != 0) ++index;
        slots_[index & (slots_.size() - 1)] = slot;
    }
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
