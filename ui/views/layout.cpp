#include "ui/views/layout.h"

#include <algorithm>

namespace numatop::ui {
namespace {

// Beyond this, a name is cut unless there is room to spare.
constexpr size_t kWidestName = 20;
// Rather than lose a much needed column, text is cut down to this: "0:60%,1:40%".
constexpr size_t kNarrowestText = 11;

// What the rows are about.
bool is_main(const Column& column) {
    return column.format == Format::subject && column.need <= Need::high;
}

// What the text of a column may take.
struct TextLimits {
    size_t main, other;

    size_t width_of(const Slot& slot) const {
        if (!slot.column->aligns_left()) return slot.natural;
        const bool is_wide = is_main(*slot.column) && slot.column->need == Need::always;
        return std::min(slot.natural, std::max(is_wide ? main : other, slot.heading.width()));
    }
};

// A path is told by its end.
Line fitted_cell(const Line& cell, size_t width, bool aligns_right) {
    constexpr std::string_view kCut = "..";
    if (cell.width() <= width || width <= kCut.size() || !cell.text().starts_with('/'))
        return cell.fitted(width, aligns_right);
    const size_t kept = width - kCut.size();
    return Line(kCut, Tone::faint).add(cell.slice(cell.width() - kept, kept));
}

}  // namespace

size_t total_width(std::span<const Slot> slots, size_t gap) {
    size_t total = 0;
    for (const Slot& slot : slots) total += slot.width + gap;
    return total - std::min(total, gap);
}

void fit_columns(std::vector<Slot>& slots, size_t width, size_t gap) {
    const auto total = [&] { return total_width(slots, gap); };
    // A second long text would only take room from the first.
    if (total() > width &&
        std::ranges::any_of(slots, [](const Slot& slot) { return is_main(*slot.column); })) {
        std::erase_if(slots, [](const Slot& slot) {
            const Column& column = *slot.column;
            return column.format == Format::subject && column.need == Need::low && !slot.is_sorted;
        });
    }
    const TextLimits tight{width / 4, kNarrowestText}, usual{width * 2 / 5, kWidestName};
    for (const Need need : {Need::low, Need::medium, Need::high}) {
        if (need == Need::high && total() <= width) break;
        for (Slot& slot : slots) slot.width = (need == Need::high ? tight : usual).width_of(slot);
        for (size_t index = slots.size(); index-- > 0 && total() > width;) {
            if (slots[index].column->need == need && !slots[index].is_sorted)
                slots.erase(slots.begin() + index);
        }
    }
    const auto widen = [&](Slot& slot, size_t wanted) {
        slot.width = std::min(wanted, slot.width + width - std::min(width, total()));
    };
    for (Slot& slot : slots) widen(slot, usual.width_of(slot));
    for (size_t index = slots.size(); index-- > 0;) widen(slots[index], slots[index].natural);
}

std::vector<Line> row_lines(std::span<const Slot> slots, size_t gap, size_t most_lines,
                            const std::function<Line(const Slot&)>& cell_of) {
    std::vector<Line> lines(1);
    size_t start = 0;
    for (const Slot& slot : slots) {
        const Line cell = cell_of(slot);
        if (most_lines == 1 || cell.width() <= slot.width) {
            lines[0].pad_to(start).add(fitted_cell(cell, slot.width, !slot.column->aligns_left()));
        } else {
            const std::vector<Line> pieces = cell.wrapped(slot.width, most_lines);
            lines.resize(std::max(lines.size(), pieces.size()));
            for (size_t index = 0; index < pieces.size(); ++index)
                lines[index].pad_to(start).add(pieces[index]);
        }
        start += slot.width + gap;
    }
    return lines;
}

}  // namespace numatop::ui
