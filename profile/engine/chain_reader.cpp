#include "profile/engine/chain_reader.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <bit>

#include "sym/store/bare_module.h"

namespace numatop {
namespace {

constexpr uint64_t kKernelEpoch = UINT64_MAX;

// perf's numbers, which its headers give only for the architecture being compiled for.
struct RegisterNumbers {
    unsigned pc, stack_pointer, frame_pointer;
};
constexpr RegisterNumbers kX86Registers{8, 7, 6}, kArm64Registers{32, 31, 29};
constexpr unsigned kArm64LinkRegister = 30;
// The same, for the general registers in DWARF's order.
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
    const RegisterNumbers numbers = is_arm ? kArm64Registers : kX86Registers;
    const auto pc = registers.get(numbers.pc), stack_pointer = registers.get(numbers.stack_pointer);
    if (!pc || !stack_pointer) return std::nullopt;
    sym::StackSample state{
        .architecture = registers.is_32_bit ? sym::Architecture::i386 : architecture,
        .pc = VirtualAddress{*pc},
        .stack_pointer = VirtualAddress{*stack_pointer},
        .frame_pointer = VirtualAddress{registers.get(numbers.frame_pointer).value_or(0)},
        .stack = sample.stack};
    if (const auto link = is_arm ? registers.get(kArm64LinkRegister) : std::nullopt) {
        state.link_register = VirtualAddress{*link};
    }
    if (is_arm) return state;
    const auto general =
        registers.is_32_bit ? std::span<const uint8_t>(kI386InDwarfOrder) : kX64InDwarfOrder;
    std::array<uint64_t, 64> values{};  // by perf's number
    uint64_t unread = registers.mask;
    for (const uint64_t value : registers.values) {
        values[std::countr_zero(unread)] = value;
        unread &= unread - 1;
    }
    for (size_t number = 0; number < general.size(); ++number) {
        state.registers[number] = values[general[number]];
        state.known_registers |= (registers.mask >> general[number] & 1) << number;
    }
    return state;
}

void ChainReader::lump_kernel_leaves() {
    lumped_kernel_ = std::make_shared<LumpedKernel>();
}

void ChainReader::replace_stacks(StackTable stacks) {
    stacks_ = std::move(stacks);
    std::ranges::fill(known_frames_, KnownFrame{});
}

FrameId ChainReader::frame_at(ProcessMemory* memory, VirtualAddress address) {
    const uint64_t epoch = memory != nullptr ? memory->code_epoch : kKernelEpoch;
    const uint64_t hash = (raw(address) + (epoch << 20)) * 0x9e3779b97f4a7c15 >> 40;
    KnownFrame& known = known_frames_[hash & (known_frames_.size() - 1)];
    if (known.address != address || known.epoch != epoch) {
        const sym::Location location =
            memory != nullptr ? memory->space.locate(address) : store_.locate_kernel(address);
        known = {address, epoch, stacks_.intern(location)};
    }
    return known.frame;
}

bool ChainReader::add_recorded_chain(ProcessMemory& memory, const perf::Sample& sample,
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
        frames_.push_back(frame_at(in_user ? &memory : nullptr, address));
        is_interrupted_pc = false;
        reached_user |= in_user;
    }
    return reached_user;
}

StackId ChainReader::read(ProcessMemory& memory, const perf::Sample& sample, VirtualAddress leaf,
                          bool whole_chain, Quality& quality) {
    const bool in_kernel = sample.mode == perf::CpuMode::kernel;
    if (sample.mode == perf::CpuMode::guest) {
        const FrameId unknown = stacks_.intern({nullptr, FileOffset{raw(leaf)}});
        return stacks_.intern({&unknown, 1}, StackEnd::leaf_only);
    }
    const FrameId leaf_frame = in_kernel && !whole_chain && lumped_kernel_
                                   ? stacks_.intern({lumped_kernel_.get(), FileOffset{}})
                                   : frame_at(in_kernel ? nullptr : &memory, leaf);
    if (!whole_chain || (sample.callchain.empty() && sample.stack.empty())) {
        return stacks_.intern({&leaf_frame, 1}, StackEnd::leaf_only);
    }

    frames_.clear();
    const auto user = user_state_of(sample, architecture_);
    const bool unwinds = user && !sample.stack.empty();
    const bool reached_user = add_recorded_chain(memory, sample, unwinds);
    if (frames_.empty() && (in_kernel || !unwinds)) frames_.push_back(leaf_frame);
    bool is_whole = false;
    if (unwinds) {
        locations_.clear();
        is_whole = unwinder_.unwind(memory.space, *user, locations_);
        for (const sym::Location location : locations_) frames_.push_back(stacks_.intern(location));
        ++(is_whole ? quality.whole_stacks : quality.cut_stacks);
    } else {
        // A frame-pointer chain shows its end only where the kernel's depth limit cut it, so it
        // stays out of the share of whole stacks. A kernel thread has no user side to reach.
        is_whole = frames_.size() < PERF_MAX_STACK_DEPTH && (reached_user || (in_kernel && !user));
    }
    if (frames_.empty()) frames_.emplace_back();
    frames_.front() = leaf_frame;
    return stacks_.intern(frames_, is_whole ? StackEnd::whole : StackEnd::cut);
}

}  // namespace numatop
