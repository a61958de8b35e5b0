// A replacement that is longer than the instruction is put elsewhere, since no code may move:
//
//     site:  s_branch away        away:  the replacement
//            s_nop                       s_branch next
//     next:  ...
#include <algorithm>

#include "amd/gpu/edit/draft.h"
#include "amd/gpu/edit/encoder.h"
#include "amd/gpu/object/disassembler.h"
#include "common/base/text.h"

namespace numatop::gpu {
namespace {

using CodeRange = Range<LinkAddress>;
using Instructions = std::vector<sym::Instruction>;

constexpr std::string_view kPatchInfix = ".patch.";

struct PatchedFunction {
    const NamedSymbol* symbol = nullptr;
    CodeRange own;       // as its symbol says
    CodeRange extended;  // with the padding before the next function
    bool wave64 = false, has_second_entry = false;
    std::string code;  // of the extended range
    Instructions instructions;
};

bool is_any_of(const sym::Instruction& instruction, std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names,
                               [&](auto name) { return instruction.text.starts_with(name); });
}

// gfx125x has other names for these.
bool gets_pc(const sym::Instruction& instruction) {
    return is_any_of(instruction, {"s_getpc", "s_get_pc"});
}
bool sets_pc(const sym::Instruction& instruction) {
    return is_any_of(instruction, {"s_setpc", "s_set_pc"});
}
bool adds_to_pc(const sym::Instruction& instruction) {
    return is_any_of(instruction, {"s_add_pc"});
}

bool depends_on_its_address(const sym::Instruction& instruction) {
    return instruction.target || gets_pc(instruction) || adds_to_pc(instruction) ||
           is_any_of(instruction,
                     {"s_subvector_loop", "s_cbranch", "s_prefetch_inst_pc", "s_prefetch_data_pc"});
}

Result<Instructions> decode_for(const Draft& draft, const PatchedFunction& function,
                                LinkAddress start, std::string_view code) {
    return Disassembler(draft.original().target).decode(function.wave64, start, bytes_of(code));
}

// A device function has the wavefront size of its callers.
Status add_launch_facts(Draft& draft, PatchedFunction& function) {
    const std::vector<Kernel> kernels = TRY(read_kernels(draft.original())).all;
    if (kernels.empty()) return {};
    // A kernel that has a stub is entered there, and is known only by its name.
    const auto own = std::ranges::find_if(kernels, [&](const Kernel& kernel) {
        return kernel.entry == function.own.start || kernel.symbol == function.symbol->name;
    });
    function.wave64 = (own != kernels.end() ? *own : kernels.front()).needs.wavefront_size == 64U;
    function.has_second_entry = own != kernels.end() && has_second_entry(draft, *own);
    return {};
}

Result<PatchedFunction> function_around(Draft& draft, LinkAddress address) {
    const auto is_function = [](const NamedSymbol& symbol) {
        return symbol.entry.type == STT_FUNC && symbol.entry.is_defined_here();
    };
    PatchedFunction function;
    for (const NamedSymbol& symbol : draft.symbols()) {
        if (is_function(symbol) && symbol.entry.address <= address &&
            (!function.symbol ||
             std::pair(symbol.entry.address, symbol.entry.size) >
                 std::pair(function.symbol->entry.address, function.symbol->entry.size))) {
            function.symbol = &symbol;
        }
    }
    const auto no_function = fail("no function of {} lies at {:#x}", draft.name(), raw(address));
    if (function.symbol == nullptr) return no_function;
    const LinkAddress start = function.symbol->entry.address;
    const uint64_t size = function.symbol->entry.size;
    const std::span<char> bytes = TRY(draft.loaded_bytes(start, size));
    LinkAddress end = start + bytes.size();
    for (const NamedSymbol& symbol : draft.symbols()) {
        const bool is_earlier_patch = symbol.name.find(kPatchInfix) != std::string::npos;
        if (symbol.entry.is_defined_here() && symbol.entry.type != STT_NOTYPE &&
            !is_earlier_patch && symbol.entry.address > start &&
            symbol.entry.address >= start + size) {
            end = std::min(end, symbol.entry.address);
        }
    }
    function.extended = {start, end};
    function.own = {start, size == 0 ? end : start + size};
    if (!function.own.contains(address)) return no_function;
    TRY(add_launch_facts(draft, function));
    function.code.assign(bytes.data(), end - start);
    function.instructions = TRY(decode_for(draft, function, start, function.code));
    return function;
}

// s_getpc is followed by the additions that turn its result into an address.
bool follows_get_pc(const Instructions& all, size_t index) {
    constexpr size_t kLongestSequence = 6;
    for (size_t back = 1; back <= std::min(index, kLongestSequence); ++back) {
        const sym::Instruction& later = all[index - back + 1];
        if (!sets_pc(later) &&
            !is_any_of(later, {"s_add", "s_sub", "s_sext", "s_delay_alu", "s_wait_alu", "s_nop"})) {
            break;
        }
        if (gets_pc(all[index - back])) return true;
    }
    return false;
}

// Runs of s_nop that nothing falls or jumps into. Other NOPs are there to wait out a hazard.
// Between functions that had sections of their own, as templates do, the linker leaves zeros.
std::vector<CodeRange> unreachable_padding(const Draft& draft, const PatchedFunction& function) {
    absl::flat_hash_set<LinkAddress> entries;
    if (function.has_second_entry) entries.insert(function.own.start + kEntryAlignment);
    for (const NamedSymbol& symbol : draft.symbols()) entries.insert(symbol.entry.address);
    const Instructions& all = function.instructions;
    bool has_computed_jump = false;
    for (size_t index = 0; index < all.size(); ++index) {
        if (all[index].target) entries.insert(*all[index].target);
        has_computed_jump |=
            adds_to_pc(all[index]) || (sets_pc(all[index]) && follows_get_pc(all, index));
    }
    std::vector<CodeRange> runs;
    bool reachable = true;
    for (const sym::Instruction& instruction : all) {
        const LinkAddress at = instruction.address;
        const bool is_inside = function.own.contains(at);
        if (entries.contains(at) || (has_computed_jump && is_inside)) reachable = true;
        const bool is_zeros = function.code.substr(at - function.own.start, instruction.size)
                                  .find_first_not_of('\0') == std::string::npos;
        if (!reachable && (is_any_of(instruction, {"s_nop"}) || (is_zeros && !is_inside))) {
            if (runs.empty() || runs.back().end != at || at == function.own.end) {
                runs.push_back({at, at});
            }
            runs.back().end = at + instruction.size;
            continue;
        }
        // A branch out of the function leads to an earlier patch, which comes back.
        const bool branches_away =
            is_any_of(instruction, {"s_branch"}) && function.extended.contains(*instruction.target);
        const bool is_filler = !reachable && is_any_of(instruction, {"s_code_end"});
        reachable = !branches_away && !is_filler && !sets_pc(instruction) &&
                    !is_any_of(instruction, {"s_endpgm"});
    }
    return runs;
}

// Where a replacement of `size` bytes, its branch back included, might go; the best place first.
std::vector<LinkAddress> places_for(const Draft& draft, const PatchedFunction& function,
                                    LinkAddress site, size_t size) {
    std::vector<LinkAddress> inside, after;
    for (const CodeRange run : unreachable_padding(draft, function)) {
        if (run.size() < size) continue;
        (function.own.contains(run.start) ? inside : after).push_back(run.start);
    }
    std::ranges::sort(inside, {},
                      [&](LinkAddress at) { return at < site ? site - at : at - site; });
    inside.push_back(draft.next_code_address(kInstructionWord));
    inside.insert(inside.end(), after.begin(), after.end());
    return inside;
}

Status overwrite(Draft& draft, LinkAddress address, std::string_view code) {
    std::ranges::copy(code, TRY(draft.loaded_bytes(address, code.size())).begin());
    return {};
}

// A clause may hold no branch. It only asks that its instructions be issued together.
Status dissolve_clause_around(Draft& draft, const Instructions& all, size_t index) {
    constexpr size_t kLongestClause = 64;
    for (size_t back = 1; back <= std::min(index, kLongestClause); ++back) {
        const sym::Instruction& clause = all[index - back];
        if (!is_any_of(clause, {"s_clause "})) continue;
        const uint64_t length =
            parse_number(words_of(clause.text).back()).value_or(0) % kLongestClause + 1;
        if (back > length) break;
        draft.report(fmt::format("{:#x}: {} -> s_nop 0, since a clause may hold no branch",
                                 raw(clause.address), clause.text));
        return overwrite(draft, clause.address, Encoder(*TRY(draft.processor())).nops(clause.size));
    }
    return {};
}

// Yields where the replacement went.
Result<LinkAddress> patch_out_of_line(Draft& draft, const PatchedFunction& function, size_t index,
                                      const std::string& code) {
    const Encoder encoder(*TRY(draft.processor()));
    const sym::Instruction& old = function.instructions[index];
    for (const LinkAddress place :
         places_for(draft, function, old.address, code.size() + kInstructionWord)) {
        const auto there = encoder.branch(old.address, place);
        const auto back = encoder.branch(place + code.size(), old.address + old.size);
        if (!there || !back) continue;

        const std::string moved = code + *back;
        const std::string name =
            fmt::format("{}{}{:x}", function.symbol->name, kPatchInfix, raw(old.address));
        if (!function.extended.contains(place)) {
            TRY(draft.add_code(name, kInstructionWord, moved));
        } else {
            TRY(overwrite(draft, place, moved));
            const size_t section = function.symbol->entry.section;
            if (!function.own.contains(place) && section < draft.document().sections.size()) {
                const uint64_t start = draft.document().sections[section].header.sh_addr;
                TRY(draft.add_symbol({name, section, raw(place) - start, moved.size()}));
            }
        }
        TRY(overwrite(draft, old.address, *there + encoder.nops(old.size - there->size())));
        TRY(dissolve_clause_around(draft, function.instructions, index));
        return place;
    }
    return fail(
        "cannot patch {:#x}: the replacement is longer than the instruction, and no branch "
        "reaches free space; {} has no padding for it, and the new segment is over 128 KiB "
        "away",
        raw(old.address), function.symbol->name);
}

}  // namespace

Status apply_patch(Draft& draft, const Patch& patch) {
    const Encoder encoder(*TRY(draft.processor()));
    const uint64_t address = raw(patch.address);
    const PatchedFunction function = TRY(function_around(draft, patch.address));
    const Instructions& all = function.instructions;
    const size_t index =
        std::ranges::upper_bound(all, patch.address, {}, &sym::Instruction::address) - all.begin() -
        1;
    const sym::Instruction& old = all[index];
    if (old.address != patch.address || old.size % kInstructionWord != 0) {
        return fail("cannot patch {:#x}: it is inside `{}`, which starts at {:#x}", address,
                    old.text, raw(old.address));
    }

    const Instructions replacement = TRY(decode_for(draft, function, old.address, patch.code));
    std::vector<std::string_view> texts;
    for (const sym::Instruction& instruction : replacement) texts.push_back(instruction.text);
    const std::string text = fmt::format("{}", fmt::join(texts, "; "));
    if (texts.empty() || std::ranges::any_of(texts, [](auto it) { return it.starts_with('.'); })) {
        return fail("cannot patch {:#x}: `{}` is not whole {} code; give the bytes in memory order",
                    address, text, draft.original().target.name);
    }

    std::string line = fmt::format("{:#x}: {} -> {}", address, old.text, text);
    if (patch.code.size() <= old.size) {
        TRY(overwrite(draft, old.address, patch.code + encoder.nops(old.size - patch.code.size())));
    } else if (depends_on_its_address(old) || follows_get_pc(all, index) ||
               std::ranges::any_of(replacement, depends_on_its_address)) {
        return fail(
            "cannot patch {:#x}: `{}` is longer than `{}`, and PC-relative code cannot move",
            address, text, old.text);
    } else {
        const LinkAddress place = TRY(patch_out_of_line(draft, function, index, patch.code));
        line += fmt::format(", at {:#x}", raw(place));
    }
    draft.report(std::move(line));
    return {};
}

}  // namespace numatop::gpu
