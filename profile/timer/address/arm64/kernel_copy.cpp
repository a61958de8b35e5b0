// The kernel copies and clears in four routines of assembly, in arch/arm64/lib. Its code cannot
// always be read, so each is told by a relation that its loop keeps between its registers.

#include "profile/timer/address/arm64/kernel_copy.h"

#include <bit>

#include "profile/timer/address/recipe.h"
#include "profile/timer/address/system_call.h"
#include "sym/arm64/instruction.h"

namespace numatop::timer::arm64 {
namespace {

using sym::arm64::kUntaggedBits;

// Where the routine writes, and reads.
struct Sides {
    uint64_t to = 0;
    std::optional<uint64_t> from;
    std::optional<uint64_t> bytes_left;  // of a copy to or from a process
};

using KernelRegisters = std::array<uint64_t, 7>;

// Small negative numbers are error codes.
bool is_in_kernel(uint64_t address) {
    return address >> 52 == 0xfff && address >> 32 != UINT32_MAX;
}

uint64_t without_tag(uint64_t address) {
    return is_in_kernel(address) ? address : address & kUntaggedBits;
}

// __arch_copy_to_user and __arch_copy_from_user: x6 runs from x0 to x5, x1 is the source, and the
// count in x2 is up to two rounds ahead.
std::optional<Sides> copy_for_process(const KernelRegisters& x) {
    constexpr uint64_t kLead = 192;
    const uint64_t to = without_tag(x[6]), from = without_tag(x[1]), left = x[5] - x[6];
    const bool crosses =
        is_in_kernel(from) ? is_user_data(to) : is_user_data(from) && is_in_kernel(to);
    if (!crosses || x[6] < x[0] || x[6] >= x[5] || x[5] - x[0] > INT32_MAX || left - x[2] > kLead)
        return std::nullopt;
    return Sides{to, from, left};
}

// __arch_clear_user: x0 runs to x2, and the count in x1 is a word ahead.
std::optional<Sides> clearing_for_process(const KernelRegisters& x) {
    const uint64_t to = without_tag(x[0]), lead = x[2] - x[0] - x[1];
    if (!is_user_data(to) || x[1] > INT32_MAX || (lead != 8 && lead != 0) || x[2] <= x[0])
        return std::nullopt;
    return Sides{to};
}

// clear_page: x0 moves by x1, the size of a block of `dc zva`, which was made from a 4 in x2.
std::optional<Sides> clearing_of_page(const KernelRegisters& x) {
    const bool is_block = std::has_single_bit(x[1]) && x[1] >= 32 && x[1] <= 2048;
    if (!is_in_kernel(x[0]) || x[2] != 4 || !is_block || x[0] % x[1] != 0) return std::nullopt;
    // The last step leaves it at the start of the next page, which may be on another node.
    return Sides{x[0] % 4096 == 0 ? x[0] - x[1] : x[0]};
}

// copy_page: x0 is two rounds of 128 bytes into its page, when x1 is one into its own.
std::optional<Sides> copy_of_page(const KernelRegisters& x) {
    constexpr uint64_t kRound = 128, kSmallestPage = 4096;
    const uint64_t to = x[0] - 2 * kRound, from = x[1] - kRound;
    if (!is_in_kernel(to) || !is_in_kernel(from) || to % kRound != 0 || to == from ||
        (to - from) % kSmallestPage != 0) {
        return std::nullopt;
    }
    return Sides{to, from};
}

}  // namespace

RecoveredAccess kernel_copy_in(const perf::Sample& sample) {
    KernelRegisters x{};
    for (size_t reg = 0; reg < x.size(); ++reg)
        x[reg] = sample.interrupt_registers.get(reg).value_or(0);
    for (const auto routine :
         {copy_for_process, clearing_for_process, clearing_of_page, copy_of_page}) {
        const auto sides = routine(x);
        if (!sides) continue;
        RecoveredAccess access{.operand = Operand{VirtualAddress{sides->to}, true},
                               .instruction = sample.ip,
                               .held_up = true,
                               .wait = wait_in_copy(sample)};
        if (sides->from) access.other_side = Operand{VirtualAddress{*sides->from}};
        if (sides->from && sides->bytes_left) {
            access.descriptor =
                descriptor_in(sample.registers, {0, 1, 2, kUntaggedBits},
                              std::min(sides->to, *sides->from), *sides->bytes_left);
        }
        return access;
    }
    return {.instruction = sample.ip};
}

}  // namespace numatop::timer::arm64
