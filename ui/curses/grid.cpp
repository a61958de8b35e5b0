#include "ui/curses/grid.h"

#include <span>

namespace numatop::ui {
namespace {

// Beyond this, a name is cut unless there is room to spare.
constexpr size_t kWidestName = 20;
// Rather than lose a much needed column, text is cut down to this: "0:60%,1:40%".
constexpr size_t kNarrowestText = 11;

struct Slot {
    const Column* column;
    Line heading;
    bool is_sorted = false;
    size_t natural = 0;  // with nothing cut
    size_t width = 0;
};

void scroll_to_cursor(Visit& visit, size_t count, size_t height) {
    if (!visit.is_pinned) visit.top = visit.cursor - std::min(visit.cursor, height / 2);
    if (visit.cursor >= visit.top + height) visit.top = visit.cursor + 1 - height;
    visit.top = std::min({visit.top, visit.cursor, count - std::min(count, height)});
}

std::vector<Slot> measure_columns(Browser& browser, std::span<const size_t> rows) {
    std::vector<Slot> slots;
    for (const Column* column : browser.shown().shown_columns()) {
        const bool is_sorted = !column->heading.empty() && column->heading == browser.sorted_by();
        const std::string_view mark = !is_sorted ? "" : browser.visit().reversed ? "^" : "*";
        Slot slot{column, Line(mark).add(column->heading), is_sorted};
        size_t& natural = browser.visit().widths[column->heading];
        natural = std::max(natural, slot.heading.width());
        for (const size_t row : rows)
            natural = std::max(natural, browser.cell(*column, row).width());
        slot.natural = slot.width = natural;
        slots.push_back(std::move(slot));
    }
    return slots;
}

size_t total_width(const std::vector<Slot>& slots) {
    size_t total = 0;
    for (const Slot& slot : slots) total += slot.width + 1;
    return total - std::min<size_t>(total, 1);
}

// The ids and names that open a row stay in sight while the rest scrolls.
size_t leading_width(const std::vector<Slot>& slots) {
    size_t total = 0;
    for (const Slot& slot : slots) {
        if (slot.column->format != Format::id && slot.column->format != Format::name) break;
        total += slot.width + 1;
    }
    return total;
}

// What the text of a column may take: `main` for what the rows are about, else `other`.
struct TextLimits {
    size_t main, other;

    size_t width_of(const Slot& slot) const {
        const Column& column = *slot.column;
        if (!column.aligns_left()) return slot.natural;
        const bool is_main = column.format == Format::subject && column.need == Need::always;
        return std::min(slot.natural, std::max(is_main ? main : other, slot.heading.width()));
    }
};

// Leaves out the least needed columns, from the right, and gives what room is left to names.
void fit_columns(std::vector<Slot>& slots, size_t width) {
    const TextLimits tight{width / 4, kNarrowestText}, usual{width * 2 / 5, kWidestName};
    for (const Need need : {Need::low, Need::medium, Need::high}) {
        if (need == Need::high && total_width(slots) <= width) break;
        for (Slot& slot : slots) slot.width = (need == Need::high ? tight : usual).width_of(slot);
        for (size_t index = slots.size(); index-- > 0 && total_width(slots) > width;) {
            if (slots[index].column->need == need && !slots[index].is_sorted)
                slots.erase(slots.begin() + index);
        }
    }
    const auto widen = [&](Slot& slot, size_t wanted) {
        slot.width = std::min(wanted, slot.width + width - std::min(width, total_width(slots)));
    };
    for (Slot& slot : slots) widen(slot, usual.width_of(slot));
    for (size_t index = slots.size(); index-- > 0;) widen(slots[index], slots[index].natural);
}

// A path is told by its end.
Line fitted_cell(const Line& cell, size_t width, bool aligns_right) {
    constexpr std::string_view kCut = "..";
    if (cell.width() <= width || width <= kCut.size() || !cell.text().starts_with('/'))
        return cell.fitted(width, aligns_right);
    const size_t kept = width - kCut.size();
    return Line(kCut, Tone::faint).add(cell.slice(cell.width() - kept, kept));
}

}  // namespace

std::vector<Line> draw_rows(Browser& browser, size_t width, size_t height) {
    if (height == 0) return {};
    Visit& visit = browser.visit();
    const std::vector<size_t>& all = browser.rows();
    scroll_to_cursor(visit, all.size(), std::max<size_t>(height - 1, 1));
    const std::span<const size_t> rows =
        std::span(all).subspan(visit.top, std::min(all.size() - visit.top, height - 1));

    std::vector<Slot> slots = measure_columns(browser, rows);
    const size_t whole = total_width(slots), stride = std::max<size_t>(width / 2, 1);
    const size_t overhang = whole - std::min(whole, width);
    visit.pan = std::min(visit.pan, (overhang + stride - 1) / stride);
    const size_t all_columns = slots.size();
    if (visit.pan == 0) fit_columns(slots, width);
    visit.columns_left_out = all_columns - slots.size();
    const size_t first = std::min(visit.pan * stride, overhang);
    const size_t gap = total_width(slots) + slots.size() <= width ? 2 : 1;

    std::vector<Line> lines(rows.size() + 1);
    for (const Slot& slot : slots) {
        const bool aligns_right = !slot.column->aligns_left();
        const size_t start = lines[0].width() + (&slot == slots.data() ? 0 : gap);
        lines[0]
            .pad_to(start, Tone::heading)
            .add(slot.heading.fitted(slot.width, aligns_right)
                     .paint(slot.is_sorted ? Tone::sorted_heading : Tone::heading));
        for (size_t index = 0; index < rows.size(); ++index) {
            lines[index + 1].pad_to(start).add(
                fitted_cell(browser.cell(*slot.column, rows[index]), slot.width, aligns_right));
        }
    }
    const size_t held = std::min(leading_width(slots), width / 2);
    for (Line& line : lines) line = line.slice(0, held).add(line.slice(held + first, width - held));
    lines[0].pad_to(width, Tone::heading);
    if (!rows.empty()) lines[visit.cursor - visit.top + 1].pad_to(width).paint(Tone::selected);
    return lines;
}

}  // namespace numatop::ui
