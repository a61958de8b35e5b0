#include "ui/curses/grid.h"

#include <span>

#include "ui/views/layout.h"

namespace numatop::ui {
namespace {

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

// The ids and names that open a row stay in sight while the rest scrolls.
size_t held_columns(std::span<const Slot> slots, size_t width) {
    size_t count = 0;
    while (count + 1 < slots.size() && total_width(slots.first(count + 1)) <= width / 2) {
        const Format format = slots[count].column->format;
        if (format != Format::id && format != Format::name) break;
        ++count;
    }
    return count;
}

// What one press of Right shows: whole columns, or a part of one that is wider than the room.
struct Pan {
    size_t first = 0, end = 0;
    size_t skipped = 0;  // of that wide column
};

// They start at the first column that `fitted` lacks or cuts.
std::vector<Pan> pans_of(std::span<const Slot> slots, std::span<const Slot> fitted, size_t held,
                         size_t room) {
    const auto is_whole = [](const Slot& slot, const Slot& shown) {
        return slot.column == shown.column && shown.width == slot.natural;
    };
    size_t first = std::ranges::mismatch(slots, fitted, is_whole).in1 - slots.begin();
    const auto fits = [&](size_t from, size_t to) {
        return total_width(slots.subspan(from, to - from)) <= room;
    };
    std::vector<Pan> pans;
    for (first = std::max(first, held); first < slots.size(); first = pans.back().end) {
        size_t end = first + 1;
        while (end < slots.size() && fits(first, end + 1)) ++end;
        while (end == slots.size() && first > held && fits(first - 1, end)) --first;
        for (size_t skipped = 0; skipped == 0 || skipped < slots[first].width; skipped += room)
            pans.push_back({first, end, skipped});
    }
    return pans;
}

// Narrows `slots` to those in sight, and yields how much of the last has been scrolled past.
size_t choose_columns(std::vector<Slot>& slots, Visit& visit, size_t width) {
    std::vector<Slot> fitted = slots;
    fit_columns(fitted, width);
    const size_t held = held_columns(slots, width);
    const size_t taken = total_width(std::span(slots).first(held)) + (held > 0 ? 1 : 0);
    const size_t room = std::max<size_t>(width - std::min(width, taken), 1);
    const std::vector<Pan> pans = pans_of(slots, fitted, held, room);
    visit.pan = std::min(visit.pan, pans.size());
    if (visit.pan == 0) {
        visit.columns_left_out = slots.size() - fitted.size();
        slots = std::move(fitted);
        return 0;
    }
    const Pan& pan = pans[visit.pan - 1];
    visit.columns_left_out = slots.size() - pan.end;
    slots.erase(slots.begin() + pan.end, slots.end());
    slots.erase(slots.begin() + held, slots.begin() + pan.first);
    slots.back().width = std::min(slots.back().width, room);
    return pan.skipped;
}

Line heading_line(std::span<const Slot> slots, size_t gap, size_t width) {
    Line line;
    for (const Slot& slot : slots) {
        line.pad_to(line.width() + (&slot == slots.data() ? 0 : gap), Tone::heading)
            .add(slot.heading.fitted(slot.width, !slot.column->aligns_left())
                     .paint(slot.is_sorted ? Tone::sorted_heading : Tone::heading));
    }
    return line.pad_to(width, Tone::heading);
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
    const size_t skipped = choose_columns(slots, visit, width);
    const size_t gap = total_width(slots, 2) <= width ? 2 : 1;
    std::vector<Line> lines{heading_line(slots, gap, width)};
    for (size_t index = 0; index < rows.size(); ++index) {
        const bool wraps = browser.shown().is_prose && visit.pan == 0;
        const size_t most_lines = wraps ? (height - lines.size()) / (rows.size() - index) : 1;
        const auto cell_of = [&](const Slot& slot) {
            const Line& cell = browser.cell(*slot.column, rows[index]);
            return visit.pan > 0 && &slot == &slots.back() ? cell.slice(skipped, slot.width) : cell;
        };
        for (Line& line : row_lines(slots, gap, most_lines, cell_of)) {
            if (visit.top + index == visit.cursor) line.pad_to(width).paint(Tone::selected);
            lines.push_back(std::move(line));
        }
    }
    return lines;
}

}  // namespace numatop::ui
