#include "sym/dwarf/scope_tree.h"

#include <dwarf.h>

namespace numatop::sym::dwarf {

ScopeTree::ScopeTree(const Unit& unit) {
    const uint64_t first = raw(unit.header().first_entry);
    ByteCursor in(unit.sections().info.bytes_to_parse(first, raw(unit.header().end) - first));
    const Abbreviations& abbreviations = unit.abbreviations();
    std::vector<Interval> intervals;
    std::vector<CodeRange> ranges;
    std::vector<uint32_t> enclosing{Scope::kNone};  // the scope at each level of nesting

    while (!in.at_end() && enclosing.size() <= kMaxNesting && intervals.size() < kMaxRows) {
        const auto position = static_cast<uint32_t>(in.position());
        const uint64_t code = in.read_uleb128();
        if (code == 0) {
            if (enclosing.size() > 1) enclosing.pop_back();
            continue;
        }
        const Abbreviation* layout = abbreviations.find(code);
        if (layout == nullptr) break;

        const bool is_function = layout->tag == DW_TAG_subprogram;
        uint32_t scope = is_function ? Scope::kNone : enclosing.back();
        // Calls inlined into a discarded function have addresses that only look real.
        const bool is_call = layout->tag == DW_TAG_inlined_subroutine && scope != Scope::kNone;
        if ((is_function && layout->has_code) || is_call) {
            const Entry entry = abbreviations.read(in, *layout);
            unit.read_ranges(entry, ranges);
            if (in.ok() && (is_call || !ranges.empty()) && scopes_.size() < kMaxRows) {
                scopes_.push_back({position,
                                   scope,
                                   {static_cast<uint32_t>(entry.call_file.number),
                                    static_cast<uint32_t>(entry.call_line.number)}});
                scope = static_cast<uint32_t>(scopes_.size() - 1);
                for (const CodeRange range : ranges) intervals.push_back({range, scope});
            }
        } else {
            abbreviations.skip(in, *layout);
        }
        if (layout->has_children) enclosing.push_back(scope);
    }
    scopes_.shrink_to_fit();
    index_ = IntervalIndex(std::move(intervals));
}

}  // namespace numatop::sym::dwarf
