// While the oldest instruction waits for memory, the core goes on with those behind it, until its
// window is full. The time that they would have taken anyway is no loss, although the samples land
// on the access. That time is estimated here, from the longest chain of dependencies in the window.

#include "profile/timer/address/overlap.h"

#include <algorithm>
#include <array>

namespace numatop::timer {
namespace {

// Round figures for the server cores of the last ten years. Only their ratios matter.
constexpr int kWindowInstructions = 256;
constexpr int kMostDependents = 64;           // that the schedulers hold
constexpr float kMissCycles = 850;            // with its walk of the page tables
constexpr float kCyclesPerMissingStore = 24;  // at which a full store buffer drains
constexpr int kCachedLoadCycles = 4;

// When each register would be ready if every load hit the cache.
class Dataflow {
public:
    struct Timing {
        int ready = 0;
        bool depends_on_miss = false;

        void include(const Timing& input) {
            ready = std::max(ready, input.ready);
            depends_on_miss |= input.depends_on_miss;
        }
    };

    Timing address_of(const Dependencies& instruction) const {
        Timing timing;
        for (const uint16_t number : instruction.address) timing.include(registers_[number]);
        return timing;
    }

    Timing execute(const Dependencies& instruction, bool is_miss) {
        Timing timing = address_of(instruction);
        if (instruction.touches_memory) timing.ready += kCachedLoadCycles;
        for (const uint16_t number : instruction.read) timing.include(registers_[number]);
        timing.ready += instruction.cycles;
        timing.depends_on_miss |= is_miss;
        for (const uint16_t number : instruction.written) registers_[number] = timing;
        if (instruction.stepped) ++registers_[*instruction.stepped].ready;
        return timing;
    }

private:
    std::array<Timing, Dependencies::kRegisterLimit> registers_{};
};

}  // namespace

float hidden_share(const Dependencies& slow,
                   absl::FunctionRef<std::optional<Dependencies>(CodePosition)> instruction_at) {
    if (slow.is_atomic) return 0;
    Dataflow flow;
    flow.execute(slow, true);
    int cycles = 0, independent_cycles = 0, dependents = 0, rounds = 0;
    CodePosition position = slow.end();
    for (int count = 0; count < kWindowInstructions; ++count) {
        const auto next = instruction_at(position);
        if (!next || next->flow == Flow::call || next->flow == Flow::leave) break;
        if (next->touches_memory && flow.address_of(*next).depends_on_miss) break;
        rounds += position == slow.position ? 1 : 0;
        const Dataflow::Timing timing = flow.execute(*next, position == slow.position);
        // A branch on data that has not come is often guessed wrongly, and what follows is lost.
        if (timing.depends_on_miss && next->flow == Flow::branch) break;
        if (timing.depends_on_miss && rounds == 0 && ++dependents > kMostDependents) break;
        cycles = std::max(cycles, timing.ready);
        if (!timing.depends_on_miss)
            independent_cycles = std::max(independent_cycles, timing.ready);
        position = next->likely_successor();
    }
    // What depends on one miss is done during the next, if that is under way already.
    const auto work = static_cast<float>(rounds > 0 ? cycles : independent_cycles);
    // A store leaves the window before its line has come.
    const float miss = slow.only_stores && rounds > 0
                           ? kCyclesPerMissingStore * static_cast<float>(rounds)
                           : kMissCycles;
    return std::min(work / miss, 1.F);
}

}  // namespace numatop::timer
