#include "ui/curses/screen.h"

#include <fmt/chrono.h>

#include "ui/curses/grid.h"
#include "ui/curses/meters.h"
#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

using Lines = std::vector<Line>;

// From this height on, every window has the meters above it.
constexpr size_t kTallScreen = 40;

void append(Lines& lines, const Lines& more) {
    lines.insert(lines.end(), more.begin(), more.end());
}

Lines wrapped_lines(const Lines& lines, size_t width) {
    Lines all;
    for (const Line& line : lines) append(all, line.wrapped(width));
    return all;
}

// Wrapped if that fits; else one line each, and as many as fit.
Lines fitted_lines(const Lines& lines, size_t width, size_t most) {
    if (Lines all = wrapped_lines(lines, width); all.size() <= most) return all;
    Lines cut;
    for (const Line& line : std::span(lines).first(std::min(lines.size(), most)))
        cut.push_back(line.fitted(width));
    return cut;
}

Line with_right_end(const Line& left, const Line& right, size_t width) {
    if (right.width() == 0) return left.fitted(width);
    return left.fitted(width - std::min(width, right.width() + 1)).add(" ").add(right);
}

Line top_line(const Controls& controls, size_t width) {
    const Snapshot* snapshot = controls.browser.snapshot();
    Line line("numatop ", Tone::label);
    if (snapshot != nullptr) line.add(measurement_line(*snapshot));
    return with_right_end(line, Line(controls.is_paused ? " PAUSED " : "", Tone::selected), width);
}

Line position_line(const Feed::Position& position, const Snapshot& snapshot, size_t width) {
    Line line(fmt::format("interval {} of {} ", position.index + 1, position.count), Tone::strong);
    const time_t start =
        std::chrono::floor<std::chrono::seconds>(snapshot.unix_start.value_or(Time{})).count();
    if (std::tm local{}; snapshot.unix_start && ::localtime_r(&start, &local) != nullptr) {
        line.add(fmt::format(" {:%F %T} ", local));
    }
    const size_t track = width - std::min(width, line.width() + 1);
    if (track == 0) return line;
    const size_t mark = position.index * (track - 1) / (position.count - 1);
    return line.add(" ")
        .add(std::string(mark, '='), Tone::label)
        .add("|", Tone::strong)
        .add(std::string(track - 1 - mark, '-'), Tone::faint);
}

// The costliest finding, the first thing that limits the figures, and others in `spare` lines.
Lines alerts(const Snapshot& snapshot, size_t width, size_t spare) {
    Lines lines;
    if (const size_t count = snapshot.findings.size(); count > 0) {
        lines.push_back(Line("W", Tone::key)
                            .add(count > 1 ? fmt::format(" {} findings: ", count) : " ")
                            .add(snapshot.findings.front().text, Tone::warning)
                            .fitted(width));
    }
    const std::vector<std::string> caveats = caveats_of(snapshot);
    const bool is_blind = snapshot.measurement.source == Source::none;
    for (const std::string& caveat : caveats) {
        const bool is_first = &caveat == caveats.data();
        if (!is_first && lines.size() >= spare) break;
        const bool is_urgent = is_blind && is_first;
        const Line line =
            Line("Y", Tone::key).add(" ").add(caveat, is_urgent ? Tone::warning : Tone::faint);
        append(lines, fitted_lines({line}, width, is_urgent ? 4 : 1));
    }
    return lines;
}

Lines head_of_screen(Controls& controls, size_t width, size_t height) {
    Browser& browser = controls.browser;
    const Snapshot& snapshot = *browser.snapshot();
    const Window window = browser.visit().place.window;
    Lines lines;
    if (controls.can_step())
        lines.push_back(position_line(*controls.status.position, snapshot, width));
    const bool lists_processes = window == Window::processes || window == Window::per_instruction;
    if (lists_processes || height >= kTallScreen) {
        append(lines, node_meters(snapshot, browser.node_counts(), width, (height + 2) / 4));
    }
    if (lists_processes && height >= kTallScreen / 4) {
        append(lines, alerts(snapshot, width, height / 6 - std::min(height / 6, lines.size())));
    }
    return lines;
}

Line title_line(const Browser& browser, size_t width, bool scrolls) {
    Line right;
    if (!browser.visit().filter.empty())
        right.add("/", Tone::warning).add(browser.visit().filter, Tone::warning);
    if (scrolls)
        right.add(fmt::format(" {}/{}", browser.visit().cursor + 1, browser.rows().size()),
                  Tone::faint);
    const Line title(browser.table().title, Tone::strong);
    if (const size_t hidden = browser.visit().columns_left_out; hidden > 0) {
        Line more(fmt::format("Right: {} more", hidden), Tone::faint);
        more.add(right.width() > 0 ? " " : "").add(right);
        if (title.width() + more.width() < width) right = more;
    }
    return with_right_end(title, right, width);
}

// A rule, and beneath it as much of the details as fits in `height` lines with it.
Lines details_pane(const Lines& details, size_t width, size_t height) {
    const bool fits = details.size() < height && wrapped_lines(details, width).size() < height;
    const Line more = fits ? Line() : Line(" ").add("Tab", Tone::key).add(" shows all");
    Lines lines{
        Line(std::string(width - std::min(width, more.width()), '-'), Tone::faint).add(more)};
    append(lines, fitted_lines(details, width, height - 1));
    return lines;
}

// The title, the notes, the rows, and beneath them the selected row's details.
Lines draw_window(Controls& controls, size_t width, size_t height) {
    Browser& browser = controls.browser;
    const Table& table = browser.shown();
    const size_t count = browser.rows().size();
    Lines lines(1);
    if (browser.about().width() > 0) lines.push_back(browser.about().fitted(width));
    const auto room = [&] { return height - std::min(height, lines.size()); };
    append(lines, fitted_lines(table.notes, width,
                               std::max(room() / 2, room() - std::min(room(), count + 2))));

    size_t rows_height = room();
    if (table.details && count > 0) rows_height = std::min(count + 1, (room() + 1) / 2);
    controls.page_rows = std::max<size_t>(rows_height, 2) - 1;
    if (!table.columns.empty()) append(lines, draw_rows(browser, width, rows_height));
    if (count == 0) {
        const bool is_filtered = table.row_count > 0;
        append(lines,
               Line(is_filtered ? "No row matches the filter; Esc clears it." : table.if_empty,
                    Tone::faint)
                   .wrapped(width));
    }
    if (!browser.details().empty() && room() > 1)
        append(lines, details_pane(browser.details(), width, room()));
    lines[0] = title_line(browser, width, count > controls.page_rows);
    return lines;
}

// The selected row's details and every column of it, uncut; then the window's notes.
Lines details_page(Browser& browser) {
    constexpr size_t kLabelWidth = 14;
    if (browser.rows().empty()) return browser.shown().notes;
    Lines page = browser.details();
    if (!page.empty()) page.emplace_back();
    for (const Column* column : browser.shown().shown_columns()) {
        if (column->format == Format::bar) continue;
        page.push_back(Line(column->heading, Tone::label)
                           .add(" ")
                           .pad_to(kLabelWidth)
                           .add(column->shown(browser.rows()[browser.visit().cursor])));
    }
    page.emplace_back();
    append(page, browser.shown().notes);
    return page;
}

Lines draw_page(Controls& controls, size_t width, size_t height) {
    Browser& browser = controls.browser;
    Lines page = wrapped_lines(controls.mode == Controls::Mode::help ? help_page(browser.snapshot())
                                                                     : details_page(browser),
                               width);
    controls.page_rows = std::max<size_t>(height, 1);
    controls.page_top = std::min(controls.page_top, page.size() - std::min(page.size(), height));
    page.erase(page.begin(), page.begin() + static_cast<ptrdiff_t>(controls.page_top));
    return page;
}

Line waiting_line(const std::optional<double>& progress) {
    constexpr size_t kBarWidth = 30;
    if (!progress) return Line("Measuring...", Tone::faint);
    return Line("Reading [")
        .add(bar_of(*progress, kBarWidth), Tone::good)
        .add(fmt::format("] {:.0f}%", 100 * *progress));
}

Line bottom_line(const Controls& controls, size_t width) {
    switch (controls.mode) {
    case Controls::Mode::filtering:
        return Line("Filter:", Tone::key)
            .add(" ")
            .add(controls.browser.visit().filter)
            .add(" ", Tone::selected)
            .add("  Enter keeps it, Esc clears it", Tone::faint);
    case Controls::Mode::browsing: return key_bar(controls.browser, controls.can_step(), width);
    default: return hint("PgDn", "More").add(hint("Esc", "Back"));
    }
}

}  // namespace

std::vector<Line> draw_screen(Controls& controls, size_t width, size_t height) {
    Lines foot;
    if (!controls.message.empty())
        foot.push_back(Line(controls.message, Tone::warning).fitted(width));
    foot.push_back(bottom_line(controls, width));
    const size_t body = height - std::min(height, foot.size());

    Lines lines{top_line(controls, width)};
    const auto room = [&] { return body - std::min(body, lines.size()); };
    if (controls.mode == Controls::Mode::help || controls.mode == Controls::Mode::details) {
        append(lines, draw_page(controls, width, room()));
    } else if (controls.browser.snapshot() == nullptr) {
        lines.push_back(waiting_line(controls.status.progress));
    } else {
        append(lines, head_of_screen(controls, width, height));
        append(lines, draw_window(controls, width, room()));
    }
    lines.resize(body);
    append(lines, foot);
    lines.resize(height);
    for (Line& line : lines) {
        if (line.width() > width) line = line.slice(0, width);
    }
    return lines;
}

}  // namespace numatop::ui
