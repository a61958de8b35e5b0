#include "profile/timer/recipe.h"

#include <array>

namespace numatop::timer {
namespace {

// Nothing is mapped below this: such an address comes from a null pointer at the end of a list.
constexpr uint64_t kLowestAddress = 4096;

bool holds(Condition condition, uint64_t flags) {
    const auto flag = [flags](int bit) { return (flags >> bit & 1) != 0; };
    const bool carry = flag(0), parity = flag(2), zero = flag(6), sign = flag(7),
               overflow = flag(11);
    const bool less = sign != overflow;
    const std::array tests{overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return tests[raw(condition) >> 1] != ((raw(condition) & 1) != 0);
}

// A fair coin that gives the same for the same sample, whatever the address's alignment.
bool coin_for(uint64_t address) {
    return address * 0x9e3779b97f4a7c15 >> 63 != 0;
}

}  // namespace

[[gnu::flatten]] std::optional<RecoveredAccess> follow(const Recipe& recipe,
                                                       const perf::UserRegisters& registers) {
    const auto pc = registers.get(perf::kX86Registers.pc);
    if (!pc) return std::nullopt;
    const auto flags = registers.get(perf::kX86Flags);
    for (const Suspect& suspect : recipe) {
        if (suspect.only_if && flags && !holds(*suspect.only_if, *flags)) continue;
        const auto address = evaluate(suspect.address, registers);
        if (!address || *address < kLowestAddress) break;
        if (suspect.shares_with_next && coin_for(*address)) continue;
        return RecoveredAccess{VirtualAddress{*address}, VirtualAddress{*pc + suspect.instruction},
                               suspect.is_store};
    }
    return std::nullopt;
}

}  // namespace numatop::timer
