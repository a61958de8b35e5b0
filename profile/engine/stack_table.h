#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "profile/snapshot/stack_index.h"
#include "sym/module.h"

namespace numatop {

// Every distinct frame and stack that the engine has seen, without names. Its ids are its own:
// a CodeBuilder turns them into those of one snapshot.
class StackTable {
public:
    struct Entry {
        sym::Location location;
        std::string name;              // remembered where it cannot change
        LinkAddress function_start{};  // of the function of that name
    };

    FrameId intern(sym::Location location);
    StackId intern(std::span<const FrameId> frames, StackEnd end);

    // The same stack, as one of this table's.
    StackId adopt(StackTable& other, StackId stack);

    Entry& operator[](FrameId id) { return frames_[raw(id)]; }
    const Stack& operator[](StackId id) const { return stacks_[raw(id)]; }
    std::span<const FrameId> frames_of(StackId id) const {
        return std::span(stack_frames_).subspan((*this)[id].first, (*this)[id].count);
    }

    size_t frame_count() const { return frames_.size(); }
    size_t stack_count() const { return stacks_.size(); }
    size_t stack_frame_count() const { return stack_frames_.size(); }
    size_t bytes() const;

private:
    std::vector<Entry> frames_;
    absl::flat_hash_map<std::pair<sym::Module*, FileOffset>, FrameId> frame_ids_;
    // A file stays reachable while a frame refers to it.
    absl::flat_hash_map<sym::Module*, std::shared_ptr<sym::Module>> modules_;

    std::vector<Stack> stacks_;
    std::vector<FrameId> stack_frames_;
    StackIndex stack_index_;
};

}  // namespace numatop
