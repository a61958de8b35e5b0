#include "ui/curses/screen.h"

#include "common/base/time_text.h"
#include "ui/curses/grid.h"
#include "ui/curses/history_strip.h"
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

// Prose is wrapped, and loses its end if it must. In a list, such as a chain's frames, every item
// gets a line first, and the earlier ones wrap into those that are left.
enum class Text : uint8_t { prose, list };

Lines fitted_lines(const Lines& lines, Text kind, size_t width, size_t most) {
    Lines all;
    for (size_t index = 0; index < lines.size() && all.size() < most; ++index) {
        const size_t room = most - all.size();
        const size_t owed = kind == Text::list ? lines.size() - index - 1 : 0;
        append(all, lines[index].wrapped(width, room - std::min(room - 1, owed)));
    }
    return all;
}

Line with_right_end(const Line& left, const Line& right, size_t width) {
    if (right.width() == 0) return left.fitted(width);
    return left.fitted(width - std::min(width, right.width() + 1)).add(" ").add(right);
}

Line top_line(const Controls& controls, size_t width) {
    const Snapshot* snapshot = controls.browser.snapshot();
    Line line("numatop ", Tone::label);
    if (controls.status.has_ended) line.add(" EXITED ", Tone::selected).add(" ");
    if (const auto& position = controls.status.position)
        line.add(format_period(position->period) + "  ", Tone::strong);
    if (snapshot != nullptr) {
        const Line whole = measurement_line(*snapshot);
        line.add(line.width() + whole.width() <= width ? whole : sample_counts(*snapshot));
    }
    if (controls.is_paused) return with_right_end(line, Line(" PAUSED ", Tone::selected), width);
    const Line host(snapshot != nullptr ? snapshot->machine.host_name : "", Tone::label);
    return with_right_end(line, line.width() + host.width() < width ? host : Line(), width);
}

// The first finding, then what the user can do to see more. The first of each is always shown.
Lines alerts(const Snapshot& snapshot, size_t width, size_t spare) {
    constexpr size_t kMostLines = 3, kMostUrgentLines = 5;
    Lines lines;
    if (const size_t count = snapshot.findings.size(); count > 0) {
        std::string label = count > 1 ? fmt::format("Finding 1 of {}", count) : "Finding";
        if (const auto& gain = snapshot.findings.front().gain)
            label += ", worth " + gain_phrase(*gain);
        lines = Line(label + ": ", Tone::strong)
                    .add(snapshot.findings.front().text, Tone::warning)
                    .wrapped(width, kMostLines);
    }
    const std::vector<std::string> caveats = pressing_caveats_of(snapshot);
    const bool is_blind = snapshot.measurement.source == Source::none;
    for (const std::string& caveat : caveats) {
        const bool is_first = &caveat == caveats.data();
        if (!is_first && lines.size() >= spare) break;
        const bool is_urgent = is_blind && is_first;
        append(lines, Line("Note: ", Tone::label)
                          .add(caveat, is_urgent ? Tone::warning : Tone::faint)
                          .wrapped(width, is_urgent ? kMostUrgentLines : kMostLines));
    }
    return lines;
}

Lines head_of_screen(Controls& controls, size_t width, size_t height) {
    Browser& browser = controls.browser;
    const Snapshot& snapshot = *browser.snapshot();
    const Window window = browser.visit().place.window;
    Lines lines = history_strip(controls, width, height >= kTallScreen / 2);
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
Lines details_pane(const Lines& details, Text kind, size_t width, size_t height) {
    const bool fits = details.size() < height && wrapped_lines(details, width).size() < height;
    const Line more = fits ? Line() : Line(" ").add("Tab", Tone::key).add(" shows all");
    Lines lines{
        Line(std::string(width - std::min(width, more.width()), '-'), Tone::faint).add(more)};
    append(lines, fitted_lines(details, kind, width, height - 1));
    return lines;
}

// The title, the notes, the rows, and beneath them the selected row's details.
Lines draw_window(Controls& controls, size_t width, size_t height) {
    Browser& browser = controls.browser;
    const Table& table = browser.shown();
    const size_t count = browser.rows().size();
    Lines lines(1);
    if (browser.about().width() > 0) append(lines, browser.about().wrapped(width, 2));
    const auto room = [&] { return height - std::min(height, lines.size()); };
    append(lines, fitted_lines(table.notes, Text::list, width,
                               std::max(room() / 2, room() - std::min(room(), count + 2))));
    if (const size_t hidden = browser.hidden_idle_rows(); hidden > 0) {
        lines.push_back(
            Line(fmt::format("{} without samples ", counted(hidden, "more row")), Tone::faint)
                .add(hint(".", "Show")));
    }

    size_t rows_height = room();
    if (table.details && count > 0) rows_height = (room() + 1) / 2;
    if (table.is_prose) {
        // The selected row's story comes first, and the rows get what it leaves.
        const size_t told = wrapped_lines(browser.details(), width).size() + 1;
        rows_height =
            std::max(std::min(count + 1, (room() + 2) / 3), room() - std::min(room(), told));
    }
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
        append(lines, details_pane(browser.details(), table.is_prose ? Text::prose : Text::list,
                                   width, room()));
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
    case Controls::Mode::typing_time:
        return Line("Go to:", Tone::key)
            .add(" ")
            .add(controls.typed_time)
            .add(" ", Tone::selected)
            .add("  03:00, 03:00:30, +90s from the start, -5m from the end", Tone::faint);
    case Controls::Mode::browsing: return key_bar(controls.browser, controls.can_step(), width);
    default: return hint("PgDn", "More").add(hint("Esc", "Back"));
    }
}

}  // namespace

std::vector<Line> draw_screen(Controls& controls, size_t width, size_t height) {
    Lines foot;
    if (!controls.message.empty()) foot = Line(controls.message, Tone::warning).wrapped(width, 2);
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
