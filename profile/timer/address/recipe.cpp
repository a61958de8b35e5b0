#include "profile/timer/address/recipe.h"

#include "profile/timer/address/instruction_set.h"

namespace numatop::timer {
namespace {

// Nothing is mapped below this: such an address comes from a null pointer at the end of a list.
constexpr uint64_t kLowestAddress = 4096;

// A fair coin that gives the same for the same sample, whatever the address's alignment.
bool coin_for(uint64_t address) {
    return address * 0x9e3779b97f4a7c15 >> 63 != 0;
}

}  // namespace

std::optional<RecoveredAccess> follow(const Recipe& recipe, const InstructionSet& instructions,
                                      VirtualAddress pc, const perf::UserRegisters& registers) {
    for (const Suspect& suspect : recipe) {
        if (suspect.only_if && !instructions.may_hold(*suspect.only_if, registers)) continue;
        const auto address = evaluate(suspect.address, registers);
        if (!address || *address < kLowestAddress) break;
        if (suspect.shares_with_next && coin_for(*address)) continue;
        return RecoveredAccess{VirtualAddress{*address}, pc + suspect.instruction,
                               suspect.is_store};
    }
    return std::nullopt;
}

}  // namespace numatop::timer
