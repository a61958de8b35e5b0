#include "ui/curses/browser.h"

#include <absl/strings/ascii.h>

#include <cmath>
#include <numeric>

#include "ui/views/scene.h"
#include "ui/views/windows.h"

namespace numatop::ui {
namespace {

const Process* latest_with_pid(const Snapshot& snapshot, ProcessId pid) {
    const Process* latest = nullptr;
    for (const Process& process : snapshot.processes) {
        if (process.key.pid == pid && (latest == nullptr || process.key > latest->key))
            latest = &process;
    }
    return latest;
}

bool matches(const std::vector<const Column*>& searched, size_t row, std::string_view lower_case) {
    return std::ranges::any_of(searched, [&](const Column* column) {
        Cell cell = column->cell(row);
        if (cell.number && cell.text.empty())
            cell.text = fmt::format_int(std::llround(*cell.number)).str();
        absl::AsciiStrToLower(&cell.text);
        return cell.text.find(lower_case) != std::string::npos;
    });
}

}  // namespace

std::string Browser::show(std::shared_ptr<const Snapshot> snapshot, bool is_live) {
    std::string message = follow_process(*snapshot, is_live);
    // The old table refers to the old snapshot.
    const auto old = std::exchange(snapshot_, std::move(snapshot));
    node_counts_.clear();
    rebuild();
    return message;
}

std::string Browser::follow_process(const Snapshot& next, bool is_live) {
    const std::optional<ProcessKey> key = visit().place.subject.process;
    if (!key) return {};
    const Process* now = latest_with_pid(next, key->pid);
    if (now != nullptr ? now->key == *key : !is_live) return {};
    // A file may hold the program from before the exec as well.
    if (!is_live && next.find(*key) != nullptr) return {};
    const Process* before = snapshot_->find(*key);
    const std::string name = before != nullptr
                                 ? fmt::format("{} ({})", before->comm, pid_text(*before))
                                 : fmt::format("Process ({})", raw(key->pid));

    // Threads, regions and functions do not outlast an exec.
    std::erase_if(visits_, [&](const Visit& visit) {
        const Subject& subject = visit.place.subject;
        return subject.process == key && (now == nullptr || subject != Subject{key});
    });
    if (now == nullptr) return fmt::format("{} has exited.", name);
    if (visit().place.subject.process != key) visits_.push_back({{Window::process, {key}}});
    for (Visit& visit : visits_) {
        if (visit.place.subject.process == key) visit.place.subject.process = now->key;
        if (visit.pinned && visit.pinned->process == key) visit.pinned->process = now->key;
    }
    return fmt::format("{} now runs {}.", name, now->comm);
}

void Browser::open(const Place& place) {
    const auto seen = std::ranges::find_if(visits_, [&](const Visit& visit) {
        return visit.place.window == place.window && visit.place.subject == place.subject;
    });
    if (seen != visits_.end()) {
        visits_.erase(seen + 1, visits_.end());
    } else {
        if (shown().subject_of && place.subject != Subject{}) select(visit().cursor);
        visits_.push_back({place});
    }
    rebuild();
}

void Browser::back() {
    if (is_home()) return;
    visits_.pop_back();
    rebuild();
}

void Browser::home() {
    visits_ = std::vector<Visit>(1);
    rebuild();
}

void Browser::rank_by(Ranking ranking) {
    visit().place.ranking = ranking;
    visit().sort_heading.clear();
    visit().reversed = visit().is_pinned = false;
    rebuild();
}

void Browser::select(size_t position) {
    if (rows_.empty()) return;
    visit().cursor = std::min(position, rows_.size() - 1);
    visit().is_pinned = true;
    if (shown().subject_of) visit().pinned = subject();
}

void Browser::sort_by(const std::string& heading) {
    if (shown().keeps_order) return;
    visit().sort_heading = heading;
    visit().reversed = visit().is_pinned = false;
    arrange();
}

void Browser::reverse() {
    if (shown().keeps_order) return;
    visit().reversed = !visit().reversed;
    visit().is_pinned = false;
    arrange();
}

void Browser::filter(std::string text) {
    visit().filter = std::move(text);
    arrange();
}

void Browser::toggle_idle_rows() {
    visit().shows_idle_rows = !visit().shows_idle_rows;
    arrange();
}

size_t Browser::hidden_idle_rows() const {
    return visit().shows_idle_rows || !visit().filter.empty() ? 0 : shown().idle_rows;
}

const std::string& Browser::sorted_by() const {
    return visit().sort_heading.empty() ? table_.ranked_by : visit().sort_heading;
}

Subject Browser::subject() const {
    if (rows_.empty() || !shown().subject_of) return visit().place.subject;
    return shown().subject_of(rows_[visit().cursor]);
}

Focus Browser::focus() const {
    const auto& [window, subject, ranking] = visit().place;
    return {.process = subject.process,
            .thread = subject.thread,
            .listing = window == Window::listing ? subject.function : std::nullopt,
            .cache_use = window == Window::cache || window == Window::bandwidth};
}

const Line& Browser::cell(const Column& column, size_t row) {
    const auto [it, is_new] = cells_.try_emplace(std::pair(&column, row));
    if (is_new) it->second = column.shown_briefly(row);
    return it->second;
}

const std::vector<Line>& Browser::details() {
    static const std::vector<Line> kNone;
    if (rows_.empty() || !shown().details) return kNone;
    const size_t row = rows_[visit().cursor];
    if (!details_ || details_->first != row) details_.emplace(row, shown().details(row));
    return details_->second;
}

const std::vector<Counts>& Browser::node_counts() {
    if (node_counts_.empty()) node_counts_ = counts_by_cpu_node(*snapshot_);
    return node_counts_;
}

void Browser::rebuild() {
    if (!snapshot_) return;
    table_ = make_table(*snapshot_, visit().place);
    fields_.reset();
    if (table_.layout == Table::Layout::fields) fields_ = transposed(table_, false);
    about_ = table_.about ? table_.about() : Line();
    cells_.clear();
    details_.reset();
    arrange();
}

void Browser::arrange() {
    const Table& table = shown();
    const Visit& current = visit();
    rows_.resize(table.row_count - hidden_idle_rows());
    std::iota(rows_.begin(), rows_.end(), 0);
    if (!current.filter.empty()) {
        std::vector<const Column*> searched = table.shown_columns();
        std::erase_if(searched, [](const Column* column) { return !column->is_searched(); });
        const std::string wanted = absl::AsciiStrToLower(current.filter);
        std::erase_if(rows_, [&](size_t row) { return !matches(searched, row, wanted); });
    }
    const auto column = std::ranges::find(table.columns, current.sort_heading, &Column::heading);
    if (!current.sort_heading.empty() && column != table.columns.end()) {
        sort_rows(rows_, *column, current.reversed);
    } else if (current.reversed) {
        std::ranges::reverse(rows_);
    }
    place_cursor();
}

void Browser::place_cursor() {
    const Table& table = shown();
    Visit& current = visit();
    auto found = rows_.end();
    if (!current.is_pinned) {
        current.cursor = 0;
        if (table.first_selected != 0) found = std::ranges::find(rows_, table.first_selected);
    } else if (current.pinned && table.subject_of) {
        const auto is_chosen = [&](size_t row) { return table.subject_of(row) == current.pinned; };
        // Rows may have equal subjects, as in a tree, so the place that it had comes first.
        if (current.cursor < rows_.size() && is_chosen(rows_[current.cursor])) return;
        found = std::ranges::find_if(rows_, is_chosen);
    }
    if (found != rows_.end()) current.cursor = found - rows_.begin();
    current.cursor = std::min(current.cursor, std::max<size_t>(rows_.size(), 1) - 1);
}

}  // namespace numatop::ui
