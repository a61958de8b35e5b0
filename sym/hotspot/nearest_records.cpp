#include "sym/hotspot/nearest_records.h"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace numatop::sym::hotspot {
namespace {

constexpr uint32_t kNoStep = UINT32_MAX;
constexpr int kMaxStepsToTrap = 64;

// One instruction.
struct Step {
    uint32_t offset = 0;
    uint32_t target = kNoStep;  // an offset at first, and then an index
    std::optional<uint32_t> scope;
    bool goes_on = true, is_call = false, is_trap = false;
};

std::vector<Step> sweep(Bytes code, std::span<const Record> records) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    std::vector<Step> steps;
    for (size_t at = 0; at < code.size();) {
        Step step{.offset = static_cast<uint32_t>(at)};
        for (; !records.empty() && records.front().offset <= at; records = records.subspan(1)) {
            const bool ends_call = !steps.empty() && steps.back().is_call;
            Step& owner = ends_call ? steps.back() : step;
            owner.scope = records.front().scope;
            // Such a call goes back to the interpreter, and does not return.
            owner.is_trap = ends_call && records.front().reexecutes;
            owner.goes_on = !owner.is_trap;
        }
        // A record starts an instruction, which brings a sweep that has gone astray back into step.
        const size_t end =
            records.empty() ? code.size() : std::min<size_t>(records.front().offset, code.size());
        ZydisDecodedInstruction decoded;
        if (!ZYAN_SUCCESS(
                ZydisDecoderDecodeInstruction(&decoder, nullptr, &code[at], end - at, &decoded))) {
            ++at;
            continue;
        }
        at += decoded.length;
        const ZydisInstructionCategory category = decoded.meta.category;
        step.is_call = category == ZYDIS_CATEGORY_CALL;
        step.goes_on = category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_RET &&
                       decoded.mnemonic != ZYDIS_MNEMONIC_HLT &&
                       decoded.mnemonic != ZYDIS_MNEMONIC_UD2;
        if (category == ZYDIS_CATEGORY_RET || step.offset == 0) step.scope = 0;
        if (!step.is_call && decoded.raw.imm[0].is_relative != 0 &&
            at + decoded.raw.imm[0].value.u < code.size()) {
            step.target = at + decoded.raw.imm[0].value.u;
        }
        steps.push_back(step);
    }
    for (Step& step : steps) {
        if (step.target == kNoStep) continue;
        const auto to = std::ranges::lower_bound(steps, step.target, {}, &Step::offset);
        step.target = to != steps.end() && to->offset == step.target ? to - steps.begin() : kNoStep;
    }
    return steps;
}

// A check that fails resumes in the interpreter, so its trap's record tells where the check is.
void give_checks_their_traps(std::vector<Step>& steps) {
    for (Step& check : steps) {
        if (check.scope || !check.goes_on) continue;
        uint32_t at = check.target;
        for (int count = 0; count < kMaxStepsToTrap && at < steps.size(); ++count) {
            const Step& step = steps[at];
            if (step.is_trap) check.scope = step.scope;
            if (step.scope || step.goes_on == (step.target != kNoStep)) break;
            at = step.goes_on ? at + 1 : step.target;
        }
    }
}

// For each step, the scope that is the fewest steps behind it, or else ahead of it.
std::vector<uint32_t> spread_scopes(const std::vector<Step>& steps, bool forwards) {
    // The jumps to each step, as linked lists.
    std::vector<uint32_t> first_source(steps.size(), kNoStep), next_source = first_source;
    std::vector<uint32_t> scopes(steps.size()), queue;
    std::vector<bool> is_reached(steps.size());
    const auto reach = [&](uint32_t index, uint32_t scope) {
        if (index >= steps.size() || is_reached[index]) return;
        is_reached[index] = true;
        scopes[index] = scope;
        queue.push_back(index);
    };
    for (uint32_t index = 0; index < steps.size(); ++index) {
        const Step& step = steps[index];
        if (step.scope) reach(index, *step.scope);
        if (step.target != kNoStep)
            next_source[index] = std::exchange(first_source[step.target], index);
    }
    for (size_t done = 0; done < queue.size(); ++done) {
        const uint32_t index = queue[done], scope = scopes[index];
        if (forwards) {
            if (steps[index].goes_on) reach(index + 1, scope);
            reach(steps[index].target, scope);
            continue;
        }
        if (index > 0 && steps[index - 1].goes_on) reach(index - 1, scope);
        for (uint32_t from = first_source[index]; from != kNoStep; from = next_source[from])
            reach(from, scope);
    }
    return scopes;
}

}  // namespace

NearestRecords::NearestRecords(Bytes code, std::span<const Record> records) {
    std::vector<Step> steps = sweep(code, records);
    give_checks_their_traps(steps);
    const std::vector<uint32_t> before = spread_scopes(steps, true),
                                after = spread_scopes(steps, false);
    for (size_t index = 0; index < steps.size(); ++index) {
        const Scopes scopes{before[index], after[index]};
        if (runs_.empty() || runs_.back().scopes != scopes)
            runs_.push_back({steps[index].offset, scopes});
    }
}

NearestRecords::Scopes NearestRecords::around(uint32_t offset) const {
    const auto next = std::ranges::upper_bound(runs_, offset, {}, &Run::start);
    return next == runs_.begin() ? Scopes{} : next[-1].scopes;
}

}  // namespace numatop::sym::hotspot
