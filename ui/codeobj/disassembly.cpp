#include <algorithm>
#include <set>

#include "amd/gpu/object/object_code.h"
#include "amd/gpu/object/parts.h"
#include "common/base/safe_text.h"
#include "ui/codeobj/printer.h"

namespace numatop::ui {
namespace {

using Lines = std::span<const sym::ListingLine>;

// Where the line that holds `address` starts. A line of folded zeros reaches to the next one.
LinkAddress start_of_line_with(Lines lines, LinkAddress address) {
    const auto after = std::ranges::upper_bound(lines, address, {}, &sym::ListingLine::address);
    return after == lines.begin() ? address : std::prev(after)->address;
}

bool is_instruction_at(const sym::ListingLine& line, LinkAddress address) {
    return line.kind == sym::ListingLine::Kind::instruction && line.address == address;
}

// Keeps `context` instructions on either side of `address`, and the source line above the first.
void keep_context(std::vector<sym::ListingLine>& lines, LinkAddress address, size_t context) {
    std::vector<size_t> instructions;
    size_t marked = 0;
    for (size_t index = 0; index < lines.size(); ++index) {
        if (is_instruction_at(lines[index], address)) marked = instructions.size();
        if (lines[index].kind == sym::ListingLine::Kind::instruction) instructions.push_back(index);
    }
    if (instructions.empty()) return;
    lines.resize(instructions[marked + std::min(context, instructions.size() - 1 - marked)] + 1);
    auto first = lines.begin() + instructions[marked - std::min(context, marked)];
    const auto source = std::ranges::find(std::reverse_iterator(first), lines.rend(),
                                          sym::ListingLine::Kind::source, &sym::ListingLine::kind);
    if (source != lines.rend()) std::iter_swap(--first, source);
    lines.erase(lines.begin(), first);
}

void print_listing(TextSink& out, const sym::Symbol& function, Lines lines, uint64_t bias,
                   std::optional<LinkAddress> marked) {
    out << fmt::format("\n{:#x} <{}>:\n", raw(function.start) + bias, printable(function.name));
    for (const sym::ListingLine& line : lines) {
        if (line.kind == sym::ListingLine::Kind::source) {
            out << "; " << printable(line.text) << "\n";
            continue;
        }
        out << fmt::format(
            "{} {:#x} {:<9} {}\n", marked && is_instruction_at(line, *marked) ? "=>" : "  ",
            raw(line.address) + bias, fmt::format("<+{:#x}>", line.address - function.start),
            printable(line.text));
    }
}

Result<std::set<LinkAddress>> functions_called(const gpu::CodeObject& object,
                                               std::string_view wanted) {
    const auto is_function = [](const sym::SymbolEntry& entry) {
        return entry.type == STT_FUNC && entry.is_defined_here();
    };
    const auto functions = TRY(gpu::read_symbols(object, is_function));
    std::set<LinkAddress> starts;
    for (const auto& [name, entry] : functions) {
        if (wanted.empty() || gpu::is_called(name, wanted)) starts.insert(entry.address);
    }
    return starts;
}

}  // namespace

Result<bool> print_disassembly(TextSink& out, const NumberedObject& numbered,
                               const DisassemblyChoice& choice) {
    const gpu::CodeObject& object = numbered.object();
    const uint64_t bias = numbered.found.load_bias.value_or(0);
    std::optional<LinkAddress> marked;
    std::set<LinkAddress> places;
    if (!choice.address) {
        places = TRY(functions_called(object, choice.function));
    } else if (marked = LinkAddress{*choice.address - bias}; object.image->segment_at(*marked)) {
        places.insert(*marked);
    }
    if (places.empty()) return false;

    const gpu::ObjectCode code(object, object.image->name());
    gpu::Disassembler disassembler(object.target);
    bool printed = false;
    for (const LinkAddress place : places) {
        const auto function = code.module()->function_at(place);
        if (!function) continue;
        auto lines = TRY(code.list_function(place, disassembler));
        if (marked) {
            marked = start_of_line_with(lines, *marked);
            keep_context(lines, *marked, choice.context);
        }
        if (!std::exchange(printed, true)) print_heading(out, numbered);
        print_listing(out, *function, lines, bias, marked);
    }
    if (printed) out << "\n";
    return printed;
}

}  // namespace numatop::ui
