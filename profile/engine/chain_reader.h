#pragma once

#include <vector>

#include "common/perf/record.h"
#include "profile/engine/stack_table.h"
#include "profile/engine/tracked_process.h"
#include "sym/unwinder.h"

namespace numatop {

// The user-mode pc, stack pointer and frame pointer of a sample that has them.
std::optional<sym::StackSample> user_state_of(const perf::Sample& sample,
                                              sym::Architecture architecture);

// Turns a sample's kernel chain and its user chain or stack into an interned stack.
class ChainReader {
public:
    ChainReader(sym::ModuleStore& store, sym::Architecture architecture)
        : store_(store), architecture_(architecture) {}

    // `leaf` is the address to blame, in the sample's own mode. With `whole_chain` false, the
    // stack is that alone.
    StackId read(ProcessMemory& memory, const perf::Sample& sample, VirtualAddress leaf,
                 bool whole_chain, Quality& quality);

    // From now on, a lone kernel frame is just "[kernel]". Reading the kernel's symbols costs as
    // much as all else that an idle monitor does in 20 s.
    void lump_kernel_leaves();

    StackTable& stacks() { return stacks_; }
    void replace_stacks(StackTable stacks);

private:
    struct KnownFrame {
        VirtualAddress address{};
        uint64_t epoch = 0;
        FrameId frame{};
    };

    // In user mode, or with no `memory` in the kernel.
    FrameId frame_at(ProcessMemory* memory, VirtualAddress address);
    // Says whether the kernel's chain went on into user mode.
    bool add_recorded_chain(ProcessMemory& memory, const perf::Sample& sample, bool kernel_only);

    sym::ModuleStore& store_;
    sym::Architecture architecture_;
    sym::Unwinder unwinder_;
    std::shared_ptr<sym::Module> lumped_kernel_;
    StackTable stacks_;
    std::vector<KnownFrame> known_frames_ = std::vector<KnownFrame>(1 << 15);
    std::vector<FrameId> frames_;
    std::vector<sym::Location> locations_;
};

}  // namespace numatop
