#include "profile/snapshot/stack_index.h"

#include <cstring>

#include "common/base/hash.h"

namespace numatop {

StackId StackIndex::intern(std::span<const FrameId> frames, StackEnd end,
                           std::vector<Stack>& stacks, std::vector<FrameId>& stack_frames) {
    const auto hash = static_cast<uint32_t>(hash_bytes(std::as_bytes(frames), raw(end)));
    const uint32_t stack = index_.find_or_add(hash, stacks.size(), [&](uint32_t row) {
        const Stack& other = stacks[row];
        return other.end == end && other.count == frames.size() &&
               std::memcmp(&stack_frames[other.first], frames.data(), frames.size_bytes()) == 0;
    });
    if (stack == stacks.size()) {
        stacks.push_back({static_cast<uint32_t>(stack_frames.size()),
                          static_cast<uint32_t>(frames.size()), end});
        stack_frames.insert(stack_frames.end(), frames.begin(), frames.end());
    }
    return StackId{stack};
}

}  // namespace numatop
