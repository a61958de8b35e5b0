#pragma once

#include <utility>
#include <vector>

#include "common/base/hash.h"
#include "common/perf/record.h"
#include "profile/engine/hidden_stacks.h"
#include "profile/engine/mapping_tracker.h"
#include "profile/engine/stack_table.h"
#include "profile/snapshot/measurement.h"
#include "sym/unwinder.h"

namespace numatop {

// The user-mode pc, stack pointer and frame pointer of a sample that has them.
std::optional<sym::StackSample> user_state_of(const perf::Sample& sample,
                                              sym::Architecture architecture);

// Turns a sample's kernel chain and its user chain or stack into an interned stack.
class ChainReader {
public:
    ChainReader(sym::ModuleStore& store, sym::Architecture architecture, HiddenStacks hidden)
        : store_(store), architecture_(architecture), hidden_(std::move(hidden)) {}

    // `leaf` is the address to blame, in the sample's own mode. With `whole_chain` false, the
    // stack is that alone. `chain` is as in a SampleMeaning.
    StackId read(MappingTracker& memory, const perf::Sample& sample, Digest chain,
                 VirtualAddress leaf, bool whole_chain, Quality& quality);

    // From now on, a lone kernel frame is just "[kernel]". Reading the kernel's symbols costs as
    // much as all else that an idle monitor does in 20 s.
    void lump_kernel_leaves();

    // Other code may lie at the kernel's addresses from now on.
    void forget_kernel_frames() { --kernel_scope_; }

    // Where the stack that was unwound since the last call ended, if that is known.
    std::optional<VirtualAddress> take_stack_top() { return std::exchange(stack_top_, {}); }

    StackTable& stacks() { return stacks_; }
    void replace_stacks(StackTable stacks);

private:
    static constexpr StackId kNoStack{UINT32_MAX};
    static constexpr size_t kKnownFrames = 1 << 15;

    // An address in the mappings of one epoch, or an offset in one module.
    struct KnownFrame {
        uint64_t place = 0, scope = 0;
        FrameId frame{};
        StackId alone = kNoStack;  // the stack of just this frame
    };
    // A recorded chain in one epoch, by 96 bits of its digest beside those that gave its place.
    struct KnownChain {
        uint64_t hash = 0;
        uint32_t more_hash = 0;
        StackId stack = kNoStack;
    };

    template <typename Locate>
    KnownFrame& known_frame(uint64_t place, uint64_t scope, Locate locate);
    // In user mode, or with no `memory` in the kernel.
    KnownFrame& frame_at(MappingTracker* memory, VirtualAddress address);
    KnownFrame& frame_at(sym::Location location);
    KnownFrame& user_leaf(MappingTracker& memory, const perf::Sample& sample, VirtualAddress leaf);
    StackId lone_stack(KnownFrame& known);
    StackId read_chain(MappingTracker& memory, const perf::Sample& sample, VirtualAddress leaf,
                       Quality& quality);
    // Into `locations_`. Says whether it reached the outermost frame.
    bool unwind(MappingTracker& memory, ThreadId thread, sym::StackSample user);

    // Says whether the kernel's chain went on into user mode.
    bool add_recorded_chain(MappingTracker& memory, const perf::Sample& sample, bool kernel_only);
    // Says whether they reach the start of the thread.
    bool add_branch_callers(MappingTracker& memory, const perf::Sample& sample);

    sym::ModuleStore& store_;
    sym::Architecture architecture_;
    HiddenStacks hidden_;
    sym::Unwinder unwinder_;
    std::shared_ptr<sym::Module> lumped_kernel_;
    StackTable stacks_;
    std::vector<KnownFrame> known_frames_ = std::vector<KnownFrame>(kKnownFrames);
    std::vector<KnownChain> known_chains_;
    uint64_t kernel_scope_ = UINT64_MAX;
    std::optional<VirtualAddress> stack_top_;
    std::vector<FrameId> frames_;
    std::vector<sym::Location> locations_;
};

}  // namespace numatop
