// The kernel copies and clears with string instructions, which it inlines into other functions in
// every version, and its code cannot always be read. So they are told by their registers: rsi is
// the source, rdi the destination, rcx what is left, and rax the value to fill with.

#include "profile/timer/address/x86/kernel_copy.h"

#include "profile/timer/address/recipe.h"
#include "profile/timer/address/system_call.h"

namespace numatop::timer::x86 {
namespace {

enum PerfRegister : uint8_t { kRax = 0, kRcx = 2, kRdx = 3, kRsi = 4, kRdi = 5 };

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kUserAccessAllowed = 1 << 18;  // the flag that lifts SMAP

// Below the kernel's own image and its fixed areas.
bool is_kernel_data(uint64_t address) {
    return address >> 56 == 0xff && address < 0xfffffc00'00000000;
}

}  // namespace

RecoveredAccess kernel_copy_in(const perf::Sample& sample) {
    const auto value_of = [&](unsigned number) {
        return sample.interrupt_registers.get(number).value_or(0);
    };
    const uint64_t from = value_of(kRsi), to = value_of(kRdi), left = value_of(kRcx);
    const RecoveredAccess nothing{.instruction = sample.ip};
    if (left == 0 || left > INT32_MAX) return nothing;

    RecoveredAccess access{.operand = Operand{VirtualAddress{to}, true},
                           .instruction = sample.ip,
                           .held_up = true,
                           .wait = wait_in_copy(sample)};
    const Operand source{VirtualAddress{from}};
    if ((value_of(perf::kX86Flags) & kUserAccessAllowed) != 0) {
        const bool reads = is_kernel_data(from) && is_user_data(to);
        if (reads || (is_user_data(from) && is_kernel_data(to))) {
            access.other_side = source;
            access.descriptor =
                descriptor_in(sample.registers, {kRdi, kRsi, kRdx}, reads ? to : from, left);
            return access;
        }
        return is_user_data(to) && value_of(kRax) == 0 ? access : nothing;
    }
    // Whole pages, by the byte or by the word.
    if (!is_kernel_data(to) || ((to + left) % kPageBytes != 0 && (to + 8 * left) % kPageBytes != 0))
        return nothing;
    if (is_kernel_data(from) && from != to && (from - to) % kPageBytes == 0 &&
        to % kPageBytes != 0) {
        access.other_side = source;
        return access;
    }
    return value_of(kRax) == 0 ? access : nothing;
}

}  // namespace numatop::timer::x86
