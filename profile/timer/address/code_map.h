#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "profile/timer/address/instruction_set.h"

namespace numatop::timer {

enum class Flow : uint8_t {
    next,
    branch,  // to its target, or to the next instruction
    jump,
    call,
    leave,  // a return, an indirect jump or a trap
};

// What a sweep over code needs of an instruction.
struct Outline {
    CodePosition position = 0;
    uint8_t length = 0;
    Flow flow = Flow::next;
    CodePosition target = 0;  // of a branch or jump; it may lie outside the code

    CodePosition end() const { return position + length; }

    // Loops are taken to go on, and other branches to fall through, as compilers lay code out.
    CodePosition likely_successor() const {
        return flow == Flow::jump || (flow == Flow::branch && target <= position) ? target : end();
    }
};

// A stretch of code with its instruction boundaries and direct branches.
//
// Most functions of a real program get only a few samples, which do not repay decoding them whole.
// So branches are looked for by their bytes, and boundaries are found only where they are needed.
// Decoding x86 backwards is ambiguous, but a sweep from a wrong start falls into step within a few
// instructions.
template <typename Decoder>
class CodeMap {
public:
    struct Branch {
        CodePosition target = 0;
        CodePosition source = 0;
        bool closes_loop = false;
    };

    // `start` is that of an instruction. The decoder must outlive the map.
    CodeMap(const Decoder& decoder, Bytes code, CodePosition start = 0)
        : decoder_(&decoder),
          code_(code.begin(), code.end()),
          start_(start),
          boundaries_(code.size() / kBlockBytes + 1) {
        Decoder::for_each_far_branch(code, [&](CodePosition end, CodePosition target) {
            if (end >= start && target >= 0 && target < size())
                far_branches_.push_back({target, end});
        });
    }

    // Where only `boundary` is known to start an instruction, the first start that leads to it.
    static CodeMap around(const Decoder& decoder, Bytes code, CodePosition boundary) {
        for (CodePosition start = 0; start < std::min(boundary, kLongest); ++start) {
            CodeMap map(decoder, code, start);
            map.sweep(start, 0, boundary);
            if (map.is_boundary(boundary)) return map;
        }
        return {decoder, code, boundary};
    }

    const Decoder& decoder() const { return *decoder_; }

    auto at(CodePosition position) const { return decoder_->decode(code_, position); }

    // `position` is known to be a boundary, so a sweep that missed it was out of step.
    std::optional<CodePosition> start_before(CodePosition position) const {
        auto before = outline_ending_at(position);
        if (!before && position > start_ && !std::exchange(is_swept_whole_, true)) {
            sweep(start_, 0, size());
            before = outline_ending_at(position);
        }
        return before ? std::optional(before->position) : std::nullopt;
    }

    // Whether the likely path gets there within so many instructions.
    bool leads_to(CodePosition from, CodePosition to, int most) const {
        // Then it stays in a loop, since each instruction has one likely successor.
        std::optional<CodePosition> last_turn;
        for (; most > 0 && from != to; --most) {
            const auto outline = decoder_->outline(code_, from);
            if (!outline || outline->flow == Flow::leave || from == last_turn) return false;
            if (outline->likely_successor() <= from) last_turn = from;
            from = outline->likely_successor();
        }
        return most > 0;
    }

    // In the order of the code.
    std::vector<Branch> branches_to(CodePosition target) const {
        std::vector<Branch> found;
        const auto check = [&](CodePosition end) {
            const auto branch = outline_ending_at(end);
            if (branch && (branch->flow == Flow::branch || branch->flow == Flow::jump) &&
                branch->target == target) {
                found.push_back({target, branch->position, is_loop(target, branch->position)});
            }
        };
        for (const FarBranch& branch : far_branches_) {
            if (branch.target == target) check(branch.end);
        }
        const CodePosition last = std::min(target + Decoder::kNearReach, size());
        for (auto end = std::max(target - Decoder::kNearReach, start_); end <= last; ++end) {
            if (Decoder::near_branch_target(code_, end) == target) check(end);
        }
        std::ranges::sort(found, {}, &Branch::source);
        // The last byte of a far branch's distance may look like a near one.
        found.erase(std::ranges::unique(found, {}, &Branch::source).begin(), found.end());
        return found;
    }

private:
    static constexpr CodePosition kLongest = Decoder::kLongestInstruction;
    static constexpr CodePosition kBlockBytes = 64, kLeadInBytes = 48;
    static constexpr CodePosition kLongestLoopBytes = 2048;

    // Bytes that look like one.
    struct FarBranch {
        CodePosition target = 0, end = 0;
    };

    CodePosition size() const { return static_cast<CodePosition>(code_.size()); }

    // Decodes from `from`, and fills in the blocks that hold the positions `first` to `last`.
    void sweep(CodePosition from, CodePosition first, CodePosition last) const {
        const CodePosition begin = first / kBlockBytes, end = last / kBlockBytes + 1;
        std::fill(boundaries_.begin() + begin, boundaries_.begin() + end, 0);
        for (CodePosition position = from; position < std::min(end * kBlockBytes, size());) {
            const auto outline = decoder_->outline(code_, position);
            if (outline && position / kBlockBytes >= begin)
                *boundaries_[position / kBlockBytes] |= uint64_t{1} << position % kBlockBytes;
            position = outline ? outline->end() : position + 1;
        }
    }

    bool is_boundary(CodePosition position) const {
        const CodePosition offset = position % kBlockBytes;
        const std::optional<uint64_t>& block = boundaries_[position / kBlockBytes];
        if (!block) sweep(std::max(position - offset - kLeadInBytes, start_), position, position);
        return (*block >> offset & 1) != 0;
    }

    std::optional<Outline> outline_ending_at(CodePosition end) const {
        for (CodePosition start = end - 1; start >= std::max(start_, end - kLongest); --start) {
            if (start >= size() || !is_boundary(start)) continue;
            const auto outline = decoder_->outline(code_, start);
            return outline && outline->end() == end ? outline : std::nullopt;
        }
        return std::nullopt;
    }

    // Compilers put rare paths behind the return, and those jump back without looping.
    bool is_loop(CodePosition top, CodePosition branch) const {
        if (top > branch || branch - top > kLongestLoopBytes) return false;
        for (CodePosition position = top; position < branch;) {
            const auto outline = decoder_->outline(code_, position);
            if (!outline || outline->flow == Flow::leave) return false;
            position = outline->end();
        }
        return true;
    }

    const Decoder* decoder_;
    std::vector<std::byte> code_;
    CodePosition start_;
    std::vector<FarBranch> far_branches_;
    mutable std::vector<std::optional<uint64_t>> boundaries_;  // a bit for each byte of a block
    mutable bool is_swept_whole_ = false;
};

}  // namespace numatop::timer
