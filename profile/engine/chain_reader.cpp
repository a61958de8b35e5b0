#include "profile/engine/chain_reader.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <bit>

#include "sym/store/bare_module.h"

namespace numatop {
namespace {

// Epochs count up from 1, and never get this far. The kernel's count down from the top.
constexpr uint64_t kModuleScopes = uint64_t{1} << 63;
constexpr size_t kKnownChains = 1 << 17;

// perf's numbers for the general registers, in DWARF's order.
constexpr std::array<uint8_t, 16> kX64InDwarfOrder{0,  3,  2,  1,  4,  5,  6,  7,
                                                   16, 17, 18, 19, 20, 21, 22, 23};
constexpr std::array<uint8_t, 8> kI386InDwarfOrder{0, 2, 3, 1, 7, 6, 4, 5};

class LumpedKernel final : public sym::BareModule {
public:
    LumpedKernel() : BareModule("[kernel]") {}
    std::optional<sym::Symbol> function_at(FileOffset /*offset*/) override {
        return sym::Symbol{path()};
    }
};

}  // namespace

std::optional<sym::StackSample> user_state_of(const perf::Sample& sample,
                                              sym::Architecture architecture) {
    const perf::UserRegisters& registers = sample.registers;
    const bool is_arm = architecture == sym::Architecture::arm64;
    if (architecture == sym::Architecture::other || (is_arm && registers.is_32_bit)) {
        return std::nullopt;
    }
    const perf::RegisterNumbers numbers = is_arm ? perf::kArm64Registers : perf::kX86Registers;
    const auto pc = registers.get(numbers.pc), stack_pointer = registers.get(numbers.stack_pointer);
    if (!pc || !stack_pointer) return std::nullopt;
    sym::StackSample state{
        .architecture = registers.is_32_bit ? sym::Architecture::i386 : architecture,
        .pc = VirtualAddress{*pc},
        .stack_pointer = VirtualAddress{*stack_pointer},
        .frame_pointer = VirtualAddress{registers.get(numbers.frame_pointer).value_or(0)},
        .stack = sample.stack};
    if (const auto link = is_arm ? registers.get(perf::kArm64LinkRegister) : std::nullopt) {
        state.link_register = VirtualAddress{*link};
    }
    if (is_arm) return state;
    const auto general =
        registers.is_32_bit ? std::span<const uint8_t>(kI386InDwarfOrder) : kX64InDwarfOrder;
    std::array<uint64_t, 64> values;  // by perf's number
    uint64_t unread = registers.mask;
    for (const uint64_t value : registers.values) {
        values[std::countr_zero(unread)] = value;
        unread &= unread - 1;
    }
    uint16_t known = 0;
    for (size_t number = 0; number < general.size(); ++number) {
        if ((registers.mask >> general[number] & 1) == 0) continue;
        state.registers[number] = values[general[number]];
        known |= 1 << number;
    }
    state.known_registers = known;
    return state;
}

void ChainReader::lump_kernel_leaves() {
    lumped_kernel_ = std::make_shared<LumpedKernel>();
}

void ChainReader::replace_stacks(StackTable stacks) {
    stacks_ = std::move(stacks);
    std::ranges::fill(known_frames_, KnownFrame{});
    known_chains_.clear();
}

template <typename Locate>
ChainReader::KnownFrame& ChainReader::known_frame(uint64_t place, uint64_t scope, Locate locate) {
    const uint64_t hash = (place + (scope << 20)) * 0x9e3779b97f4a7c15 >> 40;
    KnownFrame& known = known_frames_[hash % kKnownFrames];
    if (known.place != place || known.scope != scope)
        known = {place, scope, stacks_.intern(locate())};
    return known;
}

ChainReader::KnownFrame& ChainReader::frame_at(MappingTracker* memory, VirtualAddress address) {
    return known_frame(raw(address), memory != nullptr ? memory->code_epoch() : kernel_scope_, [&] {
        return memory != nullptr ? memory->space().locate(address) : store_.locate_kernel(address);
    });
}

ChainReader::KnownFrame& ChainReader::frame_at(sym::Location location) {
    const uint32_t module = location.module != nullptr ? location.module->serial() : 0;
    return known_frame(raw(location.offset), kModuleScopes + module, [&] { return location; });
}

ChainReader::KnownFrame& ChainReader::user_leaf(MappingTracker& memory, const perf::Sample& sample,
                                                VirtualAddress leaf) {
    KnownFrame& known = frame_at(&memory, leaf);
    // Only generated code has its address as its offset.
    const sym::Location location = stacks_[known.frame].location;
    sym::Runtime* runtime =
        raw(location.offset) == raw(leaf) ? memory.space().runtime_at(location) : nullptr;
    return runtime != nullptr ? frame_at(runtime->innermost_at(leaf, sample.time)) : known;
}

StackId ChainReader::lone_stack(KnownFrame& known) {
    if (known.alone == kNoStack)
        known.alone = stacks_.intern({&known.frame, 1}, StackEnd::leaf_only);
    return known.alone;
}

bool ChainReader::add_recorded_chain(MappingTracker& memory, const perf::Sample& sample,
                                     bool kernel_only) {
    uint64_t context = 0;
    bool is_interrupted_pc = false, reached_user = false;
    for (const uint64_t entry : sample.callchain) {
        if (entry >= static_cast<uint64_t>(PERF_CONTEXT_MAX)) {
            context = entry;
            is_interrupted_pc = true;
            continue;
        }
        const bool in_user = context == static_cast<uint64_t>(PERF_CONTEXT_USER);
        const bool in_kernel = context == static_cast<uint64_t>(PERF_CONTEXT_KERNEL);
        if (entry == 0 || !(in_kernel || (in_user && !kernel_only))) continue;
        // A precise sample of user code may have been delivered after a step into the kernel.
        if (in_kernel && sample.mode == perf::CpuMode::user) continue;
        // A return address may already lie in the next function.
        const VirtualAddress address{is_interrupted_pc ? entry : entry - 1};
        frames_.push_back(frame_at(in_user ? &memory : nullptr, address).frame);
        is_interrupted_pc = false;
        reached_user |= in_user;
        if (in_user && !sample.call_branches.empty()) break;  // the rest relies on frame pointers
    }
    return reached_user;
}

// The CPU keeps only the last few calls, and none from before it was asked to.
bool ChainReader::add_branch_callers(MappingTracker& memory, const perf::Sample& sample) {
    for (size_t at = 0; at < sample.call_branches.size(); at += perf::kBranchWords) {
        const VirtualAddress call{sample.call_branches[at]};
        if (raw(call) != 0) frames_.push_back(frame_at(&memory, call).frame);
    }
    return unwinder_.is_outermost(stacks_[frames_.back()].location, architecture_);
}

StackId ChainReader::read(MappingTracker& memory, const perf::Sample& sample, Digest chain,
                          VirtualAddress leaf, bool whole_chain, Quality& quality) {
    const bool in_kernel = sample.mode == perf::CpuMode::kernel;
    if (sample.mode == perf::CpuMode::guest) {
        return lone_stack(frame_at({nullptr, FileOffset{raw(leaf)}}));
    }
    if (in_kernel && !whole_chain && lumped_kernel_) {
        return lone_stack(frame_at({lumped_kernel_.get(), FileOffset{}}));
    }
    if (!whole_chain ||
        (sample.callchain.empty() && sample.stack.empty() && sample.call_branches.empty())) {
        return lone_stack(in_kernel ? frame_at(nullptr, leaf) : user_leaf(memory, sample, leaf));
    }
    // Until there are many stacks, the table of chains is not worth its pages.
    if (chain.low == 0 || stacks_.stack_count() < kKnownChains / 64) {
        return read_chain(memory, sample, leaf, quality);
    }
    // One look, in place of one for each frame and three for the stack.
    if (known_chains_.empty()) known_chains_.resize(kKnownChains);
    KnownChain& known = known_chains_[chain.high % kKnownChains];
    const uint64_t hash = chain.low + absl::HashOf(leaf, memory.code_epoch(), kernel_scope_);
    const auto more_hash = static_cast<uint32_t>(chain.high >> 32);
    if (known.stack == kNoStack || known.hash != hash || known.more_hash != more_hash) {
        known = {hash, more_hash, read_chain(memory, sample, leaf, quality)};
    }
    return known.stack;
}

bool ChainReader::unwind(MappingTracker& memory, ThreadId thread, sym::StackSample user) {
    locations_.clear();
    if (unwinder_.unwind(memory.space(), user, locations_)) return true;
    user.stack = hidden_.completed(thread, user, memory);
    if (user.stack.empty()) return false;
    // What was read apart from the sample counts only if it leads all the way.
    std::vector<sym::Location> longer;
    if (!unwinder_.unwind(memory.space(), user, longer)) return false;
    locations_ = std::move(longer);
    return true;
}

StackId ChainReader::read_chain(MappingTracker& memory, const perf::Sample& sample,
                                VirtualAddress leaf, Quality& quality) {
    const bool in_kernel = sample.mode == perf::CpuMode::kernel;
    const FrameId leaf_frame = frame_at(in_kernel ? nullptr : &memory, leaf).frame;
    frames_.clear();
    auto user = user_state_of(sample, architecture_);
    const bool unwinds = user && !sample.stack.empty();
    const bool reached_user = add_recorded_chain(memory, sample, unwinds);
    if (frames_.empty() && (in_kernel || !unwinds)) frames_.push_back(leaf_frame);
    bool is_whole = false, has_leaf = false;
    if (unwinds) {
        user->time = sample.time;
        if (!in_kernel) user->blamed = leaf;
        has_leaf = !in_kernel && memory.space().runtime_at(memory.space().locate(user->pc));
        is_whole = unwind(memory, sample.tid, *user);
        for (const sym::Location location : locations_) frames_.push_back(frame_at(location).frame);
        stack_top_ = unwinder_.stack_top();
        ++(is_whole ? quality.whole_stacks : quality.cut_stacks);
    } else if (!sample.call_branches.empty()) {
        // Without its user-mode pc, a sample of the kernel would lack a frame.
        is_whole = (reached_user || !in_kernel) && add_branch_callers(memory, sample);
    } else {
        // A frame-pointer chain shows its end only where the kernel's depth limit cut it, so it
        // stays out of the share of whole stacks. A kernel thread has no user side to reach.
        is_whole = frames_.size() < PERF_MAX_STACK_DEPTH && (reached_user || (in_kernel && !user));
    }
    if (frames_.empty()) frames_.emplace_back();
    if (!has_leaf) frames_.front() = leaf_frame;
    return stacks_.intern(frames_, is_whole ? StackEnd::whole : StackEnd::cut);
}

}  // namespace numatop
