#include "profile/timer/address/recipe.h"

#include "common/base/mix.h"
#include "profile/timer/address/instruction_set.h"

namespace numatop::timer {
namespace {

// Nothing is mapped below this: such an address comes from a null pointer at the end of a list.
constexpr uint64_t kLowestAddress = 4096;

// True for that share of all samples, and the same for the same sample.
bool draw(const perf::Sample& sample, float share) {
    return static_cast<float>(mix(sample.time.count()) >> 40) / (1 << 24) < share;
}

Wait wait_for(const Suspect& suspect, const RecoveredAccess& access, const perf::Sample& sample,
              int64_t line_bytes, ExpectedHits& hits) {
    const ExpectedHits::Key key{sample.pid, sample.ip + suspect.instruction};
    if (suspect.hits_implied > 0) hits.add(key, suspect.hits_implied);
    if (suspect.stall != Stall::on_data) return Wait::computing;
    if (!access.operand && !access.offset) return Wait::doubtful;
    if (suspect.is_copy) return wait_in_copy(sample);

    // In a stream, only the first access to each line can miss, and the others show what a hit
    // takes.
    const auto known_step = evaluate(suspect.step, sample.registers);
    const auto step = static_cast<int64_t>(known_step.value_or(INT64_MAX));
    const bool is_line_by_line = step == line_bytes || step == -line_bytes;
    const bool is_stream = step > -line_bytes && step < line_bytes;
    const uint64_t address = access.operand ? raw(access.operand->address) : *access.offset;
    if (is_stream && (address - step) / line_bytes == address / line_bytes) {
        const auto bytes = static_cast<float>(std::abs(step));
        hits.add(key, bytes / (static_cast<float>(line_bytes) - bytes));
        // Stores wait for room in the store buffer wherever in the line they are.
        if (suspect.is_store && step != 0) return Wait::doubtful;
        return Wait::computing;
    }
    if (hits.take_one(key)) return Wait::computing;
    if (is_stream || !draw(sample, suspect.hidden_share)) return Wait::waiting;
    // Lines in a row are prefetched, so there the hidden time does not depend on their latency.
    return is_line_by_line ? Wait::computing : Wait::doubtful;
}

std::optional<Operand> operand_of(const Suspect& suspect, const perf::Sample& sample) {
    const auto address = evaluate(suspect.address, sample.registers);
    if (address < kLowestAddress) return std::nullopt;
    return Operand{VirtualAddress{*address}, suspect.is_store};
}

}  // namespace

void ExpectedHits::add(Key instruction, float samples) {
    constexpr size_t kMostInstructions = 32 << 10;
    constexpr float kMostDue = 8;  // so that a phase of computing hides little of a later wait
    if (due_.size() >= kMostInstructions) due_.clear();
    float& due = due_[instruction];
    due = std::min(due + samples, kMostDue);
}

bool ExpectedHits::take_one(Key instruction) {
    const auto it = due_.find(instruction);
    if (it == due_.end() || it->second < 0.5F) return false;
    --it->second;
    return true;
}

Wait wait_in_copy(const perf::Sample& sample) {
    constexpr float kShareWhenCached = 0.15F;  // of the time that it takes from memory
    return draw(sample, kShareWhenCached) ? Wait::computing : Wait::waiting;
}

RecoveredAccess follow(const Recipe& recipe, const InstructionSet& instructions,
                       const perf::Sample& sample, int64_t line_bytes, ExpectedHits& hits) {
    const auto suspect = std::ranges::find_if(recipe, [&](const Suspect& each) {
        return !each.only_if || instructions.may_hold(*each.only_if, sample.registers);
    });
    if (suspect == recipe.end()) return {.instruction = sample.ip};
    const auto operand = operand_of(*suspect, sample);
    const bool held_up = suspect->stall != Stall::none;
    RecoveredAccess access{
        .operand = operand,
        .other_side =
            operand && suspect->shares_with_next ? operand_of(suspect[1], sample) : std::nullopt,
        .offset = evaluate(suspect->offset, sample.registers),
        .array = VirtualAddress{evaluate(suspect->array, sample.registers).value_or(0)},
        .instruction = sample.ip + (operand || held_up ? suspect->instruction : 0),
        .held_up = held_up};
    access.wait = wait_for(*suspect, access, sample, line_bytes, hits);
    return access;
}

std::optional<bool> writes_data_address(const Recipe& recipe, const perf::Sample& sample) {
    if (recipe.empty() || recipe[0].stall == Stall::none || !sample.data_address)
        return std::nullopt;
    const auto distance = [&](const Suspect& side) {
        const uint64_t address = evaluate(side.address, sample.registers).value_or(0);
        return std::abs(static_cast<int64_t>(address - raw(*sample.data_address)));
    };
    return std::ranges::min_element(recipe, {}, distance)->writes_at_pc;
}

}  // namespace numatop::timer
