// On most CPUs an interrupt lets the oldest instruction in flight retire, so the slow one is the
// one executed just before the sampled pc. Where that touched memory it is blamed, and no other:
// if its address cannot be had, the answer is "unknown", since its neighbours may be innocent.
// Where it touched none, the time goes to the access that the code is working towards. That also
// covers a store waiting for room in the store buffer, and emulators, which interrupt only between
// basic blocks.

#pragma once

#include <algorithm>
#include <map>
#include <memory_resource>

#include "profile/timer/address/memory_access.h"
#include "profile/timer/address/overlap.h"

namespace numatop::timer {

// Works out which access the samples at one pc wait for, and how to compute its address.
//
// x86/symbolic_cpu.h shows what a `SymbolicCpu` must offer. Beside its `Instruction` stand the
// functions touches_memory, repeats, compares, condition_of and dependencies_of.
template <typename SymbolicCpu>
class Inquiry {
public:
    using Code = typename SymbolicCpu::Code;
    using Instruction = typename SymbolicCpu::Instruction;

    Inquiry(const Code& code, CodePosition pc) : code_(code), pc_(pc) {}

    Recipe recipe(Skid skid) && {
        const Instruction* current = at(pc_);
        // A string instruction is interrupted in place on every CPU.
        if (current && (repeats(*current) || (skid == Skid::none && touches_memory(*current)))) {
            blame_current(*current);
        } else if (skid == Skid::none) {
            blame_upcoming();
        } else {
            blame_predecessors();
        }
        return std::move(recipe_);
    }

private:
    // All in instructions.
    static constexpr size_t kLookBehind = 16;
    static constexpr int kLookAhead = 48;
    static constexpr int kLookAheadForStore = 6;
    static constexpr int kSearchPerPath = 64;
    static constexpr int kSearchInAll = 192;

    static constexpr size_t kMaxBranchesToOnePc = 4;

    // How many times as many samples an access that hits gets as an instruction without one.
    static constexpr float kHitWeight = 3;

    static bool falls_through(const Instruction& instruction) {
        return instruction.flow == Flow::next || instruction.flow == Flow::branch;
    }

    static Condition negated(Condition condition) {
        return static_cast<Condition>(raw(condition) ^ 1);
    }

    // One path of a search for a stand-in.
    struct Path {
        SymbolicCpu cpu;
        CodePosition position = 0;
        int length = 0;
    };

    void blame_current(const Instruction& slow) {
        Path path{new_cpu(), slow.end()};
        path.cpu.reach_sample();
        const MemoryAccesses accesses = path.cpu.execute(slow);
        if (!accuse(slow, accesses, path)) accuse_unknown();
        for (size_t i = 0; i < recipe_.size(); ++i) recipe_[i].writes_at_pc = accesses[i].is_store;
        mark_as_stalled(0, slow);
    }

    // Several instructions may lead to the pc. The sampled flags rule out some branches; of the
    // rest, the end of a loop runs more often than the way in, and a load is slower than a branch.
    void blame_predecessors() {
        auto branches = code_.branches_to(pc_);
        branches.resize(std::min(branches.size(), kMaxBranchesToOnePc));
        for (const auto& branch : branches) {
            if (!branch.closes_loop) continue;
            const Instruction* instruction = at(branch.source);
            if (!instruction) continue;
            only_if_ = condition_of(*instruction);
            if (!blame_comparison_before(*instruction)) blame_upcoming();
            if (!only_if_) return;
        }

        const Instruction* previous = ending_at(pc_);
        if (previous && previous->flow == Flow::next && touches_memory(*previous)) {
            only_if_.reset();
            return blame_retired(*previous);
        }
        if (const auto condition = previous ? condition_of(*previous) : std::nullopt) {
            only_if_ = negated(*condition);
            blame_comparison_before(*previous);
        }
        for (const auto& branch : branches) {
            const Instruction* instruction = branch.closes_loop ? nullptr : at(branch.source);
            if (!instruction) continue;
            only_if_ = condition_of(*instruction);
            blame_comparison_before(*instruction);
        }
        only_if_.reset();
        blame_upcoming();
    }

    // A comparison and its branch retire as one. A loop's limit or stop flag is passed over.
    bool blame_comparison_before(const Instruction& branch) {
        const Instruction* comparison = only_if_ ? ending_at(branch.position) : nullptr;
        if (!comparison || !compares(*comparison)) return false;
        const MemoryAccesses accesses = new_cpu().execute(*comparison);
        if (accesses.empty() || accesses[0].kind != MemoryAccess::Kind::data) return false;
        blame_retired(*comparison);
        return true;
    }

    void blame_retired(const Instruction& slow) {
        const size_t first = recipe_.size();
        find_address_of(slow);
        mark_as_stalled(first, slow);
    }

    // For the suspects from `first` on.
    void mark_as_stalled(size_t first, const Instruction& slow) {
        const MemoryAccesses accesses = new_cpu().execute(slow);
        const bool is_fixed = accesses.empty() || accesses[0].kind == MemoryAccess::Kind::fixed;
        for (Suspect& suspect : std::span(recipe_).subspan(first)) {
            suspect.instruction = slow.position - pc_;
            suspect.stall = is_fixed ? Stall::on_variable : Stall::on_data;
            if (is_fixed) continue;
            suspect.is_copy = repeats(slow);
            if (suspect.is_copy) continue;
            suspect.hidden_share =
                hidden_share(dependencies_of(slow), [this](CodePosition position) {
                    const Instruction* next = at(position);
                    return next ? std::optional(dependencies_of(*next)) : std::nullopt;
                });
            suspect.step = step_of(slow);
        }
    }

    // How far its address moves from one round of a loop to the next.
    Formula step_of(const Instruction& slow) {
        CodePosition position = slow.position == pc_ ? slow.end() : pc_;
        if (!code_.leads_to(position, slow.position, kSearchPerPath)) return {};
        SymbolicCpu cpu = new_cpu();
        if (slow.position == pc_) cpu.reach_sample();
        const Value address = cpu.execute(slow)[0].address;
        if (slow.position != pc_) cpu.reach_sample();
        for (int length = 0; length < kSearchPerPath; ++length) {
            const Instruction* instruction = at(position);
            if (!instruction || instruction->flow == Flow::leave) break;
            const MemoryAccesses accesses = cpu.execute(*instruction);
            if (position == slow.position) {
                const Value step = graph_.apply(Operation::subtract, accesses[0].address, address);
                return graph_.formula_for(step).value_or(Formula{});
            }
            position = instruction->likely_successor();
        }
        return {};
    }

    void find_address_of(const Instruction& slow) {
        SymbolicCpu cpu = new_cpu();
        MemoryAccesses accesses = cpu.execute(slow);
        cpu.reach_sample();
        if (accuse(slow, accesses, {cpu, pc_})) return;

        // It overwrote a register of its own address, which the code before it may tell again.
        if (accesses[0].kind != MemoryAccess::Kind::scattered) {
            cpu = new_cpu();
            for (const Instruction* earlier : lead_up_to(slow.position, false))
                cpu.execute(*earlier);
            accesses = cpu.execute(slow);
            cpu.reach_sample();
            if (accuse(slow, accesses, {cpu, pc_}) || blame_stand_in(slow, {cpu, pc_})) return;
        }
        accuse_unknown();
        if (const MemoryAccess::Place& place = accesses[0].place; place.index) {
            const Value offset = graph_.apply(Operation::multiply, *place.index, place.scale);
            recipe_.back().offset = graph_.formula_for(offset).value_or(Formula{});
            recipe_.back().array = array_of(place);
        }
    }

    // The instructions that certainly ran just before `end`, in their order.
    std::vector<const Instruction*> lead_up_to(CodePosition end, bool passes_calls) const {
        std::vector<const Instruction*> lead_up;
        while (lead_up.size() < kLookBehind && code_.branches_to(end).empty()) {
            const Instruction* earlier = ending_at(end);
            if (!earlier || repeats(*earlier)) break;
            if (!falls_through(*earlier) && !(passes_calls && earlier->flow == Flow::call)) break;
            lead_up.push_back(earlier);
            end = earlier->position;
        }
        std::ranges::reverse(lead_up);
        return lead_up;
    }

    // The next execution of the same load has the same distribution of addresses. Failing that,
    // what the loaded pointer points to is likely to be part of the same structure.
    bool blame_stand_in(const Instruction& slow, const Path& start) {
        const std::optional<Value> pointer = start.cpu.pointer_loaded_by(slow);
        std::optional<Formula> pointee;
        std::vector<Path> paths{start};
        for (int budget = kSearchInAll; budget > 0 && !paths.empty(); --budget) {
            Path path = paths.back();
            paths.pop_back();
            const Instruction* instruction = at(path.position);
            if (!instruction || ++path.length > kSearchPerPath) continue;
            const MemoryAccesses accesses = path.cpu.execute(*instruction);
            path.position = instruction->likely_successor();
            if (instruction->position == slow.position) {
                if (accuse(slow, accesses, path)) return true;
                continue;
            }
            if (pointer && !pointee && !accesses.empty() &&
                graph_.points_near(accesses[0].address, *pointer)) {
                pointee = graph_.formula_for(accesses[0].address);
            }
            if (instruction->flow == Flow::leave || repeats(*instruction)) continue;
            if (instruction->flow == Flow::branch) {
                const bool taken = path.position == instruction->target;
                paths.push_back(path);
                paths.back().position = taken ? instruction->end() : instruction->target;
            }
            paths.push_back(path);
        }
        if (pointee) recipe_.push_back({.address = std::move(*pointee), .only_if = only_if_});
        return pointee.has_value();
    }

    // Stack slots and globals are blamed only where the code ahead touches nothing else.
    void blame_upcoming() {
        Path path{new_cpu(), pc_};
        path.cpu.reach_sample();
        std::optional<Suspect> first_fixed;
        bool is_in_loop = false;
        for (; path.length < kLookAhead; ++path.length) {
            const Instruction* instruction = at(path.position);
            if (!instruction) break;
            const MemoryAccesses accesses = path.cpu.execute(*instruction);
            path.position = instruction->likely_successor();
            is_in_loop |= path.position == pc_;
            if (!accesses.empty()) {
                switch (accesses[0].kind) {
                case MemoryAccess::Kind::scattered: return accuse_unknown();
                case MemoryAccess::Kind::data:
                    if (!accuse(*instruction, accesses, path)) break;
                    recipe_.back().hits_implied =
                        kHitWeight /
                        static_cast<float>(std::max(path.length + plain_instructions_behind(), 1));
                    return;
                case MemoryAccess::Kind::fixed:
                    if (!first_fixed) first_fixed = suspect_for(*instruction, accesses[0], path);
                    break;
                }
            }
            if (instruction->flow == Flow::call || instruction->flow == Flow::leave) break;
        }
        if (first_fixed) return recipe_.push_back(std::move(*first_fixed));
        if (SymbolicCpu::kCallsTouchTheStack || is_in_loop || !blame_latest()) accuse_unknown();
    }

    // Where a call or a return comes before any access, the time goes to the last one made.
    bool blame_latest() {
        SymbolicCpu cpu = new_cpu();
        std::vector<std::pair<CodePosition, MemoryAccess>> made;
        for (const Instruction* earlier : lead_up_to(pc_, true)) {
            for (const MemoryAccess& access : cpu.execute(*earlier))
                made.emplace_back(earlier->position, access);
        }
        cpu.reach_sample();
        for (; !made.empty(); made.pop_back()) {
            const auto& [position, access] = made.back();
            auto address = graph_.formula_for(access.address);
            if (!address) continue;
            recipe_.push_back({.address = std::move(*address),
                               .instruction = position - pc_,
                               .only_if = only_if_,
                               .is_store = access.is_store});
            return true;
        }
        return false;
    }

    // Those just before the pc that touch no memory.
    int plain_instructions_behind() const {
        int count = 0;
        for (const Instruction* earlier = ending_at(pc_);
             earlier && falls_through(*earlier) && !touches_memory(*earlier) && count < kLookAhead;
             earlier = ending_at(earlier->position)) {
            ++count;
        }
        return count;
    }

    // Says whether the addresses are known. `after` goes on from the instruction.
    bool accuse(const Instruction& instruction, const MemoryAccesses& accesses, const Path& after) {
        const size_t before = recipe_.size();
        for (const MemoryAccess& access : accesses) {
            auto suspect = suspect_for(instruction, access, after);
            if (!suspect) continue;
            if (recipe_.size() > before) recipe_.back().shares_with_next = true;
            recipe_.push_back(std::move(*suspect));
        }
        return recipe_.size() > before;
    }

    // With a scale of 1, either register may be the pointer.
    Formula array_of(const MemoryAccess::Place& place) const {
        if (!place.base || !place.index || place.scale <= 1) return {};
        return graph_.formula_for(*place.base).value_or(Formula{});
    }

    void accuse_unknown() { recipe_.push_back({.only_if = only_if_}); }

    std::optional<Suspect> suspect_for(const Instruction& instruction, const MemoryAccess& access,
                                       const Path& after) const {
        auto address = graph_.formula_for(access.address);
        if (!address) return std::nullopt;
        const bool is_store =
            access.is_store || (instruction.flow == Flow::next && is_stored_soon(access, after));
        return Suspect{.address = std::move(*address),
                       .array = array_of(access.place),
                       .instruction = instruction.position - pc_,
                       .only_if = only_if_,
                       .is_store = is_store};
    }

    // Of a load, a change and a store, it is the load that waits for a line that others write.
    bool is_stored_soon(const MemoryAccess& load, Path path) const {
        for (int i = 0; i < kLookAheadForStore; ++i) {
            const Instruction* instruction = at(path.position);
            if (!instruction || instruction->flow != Flow::next) break;
            for (const MemoryAccess& access : path.cpu.execute(*instruction)) {
                if (access.is_store && access.place == load.place) return true;
            }
            path.position = instruction->end();
        }
        return false;
    }

    // Null where there is none. Most are asked for several times.
    const Instruction* at(CodePosition position) const {
        const auto [it, is_new] = decoded_.try_emplace(position);
        if (is_new) it->second = code_.at(position);
        return it->second ? &*it->second : nullptr;
    }

    const Instruction* ending_at(CodePosition end) const {
        const auto start = code_.start_before(end);
        return start ? at(*start) : nullptr;
    }

    SymbolicCpu new_cpu() { return {graph_, pc_, code_}; }

    const Code& code_;
    CodePosition pc_;
    std::array<std::byte, 16 << 10> room_;
    std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
    mutable std::pmr::map<CodePosition, std::optional<Instruction>> decoded_{&memory_};
    ValueGraph graph_;
    std::optional<Condition> only_if_;  // for the suspects being added
    Recipe recipe_;
};

// The part of an instruction set that is the same for all.
template <typename SymbolicCpu, typename Decoder>
class InquiringInstructionSet : public InstructionSet {
public:
    InquiringInstructionSet(const Decoder& decoder, Skid skid) : decoder_(decoder), skid_(skid) {}

    Function read_function(Bytes code) const final {
        return [this, map = CodeMap(decoder_, code)](CodePosition pc) {
            return Inquiry<SymbolicCpu>(map, pc).recipe(skid_);
        };
    }

    Recipe recipe_in_window(Bytes code, CodePosition pc) const final {
        return Inquiry<SymbolicCpu>(CodeMap<Decoder>::around(decoder_, code, pc), pc).recipe(skid_);
    }

private:
    Decoder decoder_;
    Skid skid_;
};

}  // namespace numatop::timer
