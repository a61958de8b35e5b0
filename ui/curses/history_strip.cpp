#include "ui/curses/history_strip.h"

#include <cmath>
#include <cstdlib>

#include "common/base/time_text.h"
#include "profile/history/history.h"
#include "ui/views/scene.h"

namespace numatop::ui {
namespace {

constexpr size_t kLeftWidth = 22, kRightWidth = 14, kLeastTrack = 10;

struct StripRow {
    HistoryRow row;
    std::string name;
    std::optional<ProcessKey> process;
};

// The finest part of the selection that has a history.
std::optional<StripRow> selected_row(const Browser& browser) {
    const Snapshot& snapshot = *browser.snapshot();
    const Subject subject = browser.subject();
    if (!subject.process) {
        if (subject.node)
            return StripRow{history_row(*subject.node), fmt::format("node {}", raw(*subject.node))};
        const auto cgroup = std::ranges::find(snapshot.cgroups, subject.cgroup, &os::Cgroup::path);
        if (cgroup == snapshot.cgroups.end()) return std::nullopt;
        return StripRow{history_row(*cgroup), cgroup->name};
    }
    const Result<Scene> scene = find_scene(snapshot, {.subject = subject});
    if (!scene) return std::nullopt;
    const Process& process = *scene->process;
    if (process.grouped > 0) return StripRow{history_row_of_program(process.comm), process.comm};
    if (scene->function) {
        const Function& function = snapshot.code[*scene->function];
        return StripRow{history_row(process, function), function.name, process.key};
    }
    if (scene->region)
        return StripRow{history_row(process, *scene->region), scene->region->name, process.key};
    if (scene->thread) {
        return StripRow{history_row(process, *scene->thread),
                        fmt::format("thread {}", raw(scene->thread->tid)), process.key};
    }
    return StripRow{history_row(process),
                    fmt::format("{} ({})", process.comm, raw(process.key.pid)), process.key};
}

std::string_view glyph_of(double share) {
    constexpr std::string_view kBlocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    constexpr std::string_view kPlain[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    const auto level = static_cast<size_t>(std::clamp(std::round(7 * share), 0.0, 7.0));
    return MB_CUR_MAX > 1 ? kBlocks[level] : kPlain[level];
}

class StripDrawer {
public:
    StripDrawer(const Controls& controls, size_t columns)
        : controls_(controls),
          history_(*controls.status.history),
          period_(history_.span()),
          columns_(columns) {
        // A live run fills the strip from the left before it is squeezed.
        if (controls.status.is_live)
            period_.end = std::max(period_.end, period_.start + std::chrono::minutes(1));
    }

    std::string_view figure_name() const {
        if (history_.figure() == History::Figure::remote_wait) return "remote wait";
        if (history_.figure() == History::Figure::weight)
            return is_cpu_time() ? "CPU time" : "samples";
        return is_cpu_time() ? "remote time" : "remote samples";
    }

    Line strip(const StripRow& row) const {
        // A trace of a CPU must not look like a full strip.
        constexpr double kLeastScale = 0.1;
        const auto peaks = history_.peaks(row.row, period_, columns_);
        const std::vector<bool> findings = columns_with_findings(row);
        const double peak = std::ranges::max(peaks).value_or(0);
        Line line = Line(row.name, Tone::label).fitted(kLeftWidth - 1).add(" ");
        for (size_t column = 0; column < columns_; ++column) {
            const double share = peaks[column].value_or(0) / std::max(peak, kLeastScale);
            line.add(peaks[column] ? glyph_of(share) : " ", findings[column] ? Tone::bad
                                                            : share > 0      ? Tone::plain
                                                                             : Tone::faint);
        }
        const bool is_cpus = is_cpu_time() || history_.figure() == History::Figure::remote_wait;
        return line.add(is_cpus ? fmt::format(" max {:.{}f} CPU", peak, peak < 10 ? 2 : 0)
                                : fmt::format(" max {:.0f}/s", peak),
                        Tone::faint);
    }

    Line axis() const {
        const std::optional<Feed::Position>& position = controls_.status.position;
        const Period shown = position ? position->period : period_of(*controls_.browser.snapshot());
        const auto [first, end] = parts_covered(shown, period_, columns_);
        const std::vector<bool> findings = columns_with_marks();
        const size_t mark =
            controls_.mark ? parts_covered(*controls_.mark, period_, columns_).first : SIZE_MAX;
        const bool is_sum = position && position->first != position->last;
        const bool is_part = is_sum && position->last - position->first + 1 < position->count;
        Line line = Line(position_text(), Tone::strong).fitted(kLeftWidth - 1).add(" ");
        for (size_t column = 0; column < columns_; ++column) {
            const bool is_shown = first <= column && column < end;
            if (is_shown && !is_sum) {
                line.add("^", Tone::strong);
            } else if (column == mark) {
                line.add("*", Tone::strong);
            } else if (findings[column]) {
                line.add(is_shown && is_part ? "=" : "!", Tone::bad);
            } else {
                line.add(is_shown ? "=" : "-", is_shown ? Tone::label : Tone::faint);
            }
        }
        return line.add(" " + format_duration(history_.span().length()) + " in all", Tone::faint);
    }

private:
    bool is_cpu_time() const {
        return controls_.browser.snapshot()->measurement.basis == Basis::cpu_time;
    }

    std::string position_text() const {
        const std::optional<Feed::Position>& position = controls_.status.position;
        if (controls_.status.progress)
            return fmt::format("summing, {:.0f}%", 100 * *controls_.status.progress);
        if (!position) return "now";
        const size_t summed = position->last - position->first + 1;
        if (summed == 1)
            return fmt::format("interval {} of {}", position->first + 1, position->count);
        return summed == position->count ? "sum of the run"
                                         : fmt::format("sum of {} intervals", summed);
    }

    // A finding that always holds would hide those that come and go.
    std::vector<bool> columns_with_marks() const {
        const StripRow all{HistoryRow::machine};
        const auto passing = columns_with_findings(all, history_.span().length() / 10 * 9);
        return std::ranges::count(passing, true) > 0 ? passing : columns_with_findings(all);
    }

    std::vector<bool> columns_with_findings(const StripRow& row, Time longest = Time::max()) const {
        std::vector<bool> marked(columns_);
        for (const auto& [period, process] : history_.episodes) {
            if (period.length() > longest) continue;
            if (row.row != HistoryRow::machine && (!process || process != row.process)) continue;
            const auto [first, end] = parts_covered(period, period_, columns_);
            for (size_t column = first; column < end; ++column) marked[column] = true;
        }
        return marked;
    }

    const Controls& controls_;
    const History& history_;
    Period period_;
    size_t columns_;
};

}  // namespace

std::vector<Line> history_strip(const Controls& controls, size_t width, bool has_room) {
    if (!controls.can_step()) return {};
    const History& history = *controls.status.history;
    // With nothing remote to show, it serves only to find one's way in the past.
    const bool is_remote = history.figure() != History::Figure::weight;
    if (!controls.status.position && (!is_remote || !has_room)) return {};
    const StripDrawer drawer(controls, std::max(width, kLeftWidth + kLeastTrack + kRightWidth) -
                                           kLeftWidth - kRightWidth);
    std::vector<Line> lines;
    if (has_room && !history.empty()) {
        lines.push_back(
            drawer.strip({HistoryRow::machine, fmt::format("all {}", drawer.figure_name())}));
        const auto row = selected_row(controls.browser);
        lines.push_back(row ? drawer.strip(*row) : Line());
    }
    lines.push_back(drawer.axis());
    return lines;
}

}  // namespace numatop::ui
