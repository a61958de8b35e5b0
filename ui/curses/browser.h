#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <memory>
#include <string>
#include <vector>

#include "ui/views/table.h"

namespace numatop::ui {

// How the user has arranged one window. It is kept while they look at deeper ones.
struct Visit {
    Place place;
    size_t cursor = 0;  // among the sorted and filtered rows
    // Once the user has chosen a row, the cursor follows it as the ranking changes.
    bool is_pinned = false;
    std::optional<Subject> pinned;
    std::string sort_heading;  // empty for the view's own ranking
    bool reversed = false;
    std::string filter;
    bool shows_idle_rows = false;

    // The screen keeps these.
    size_t top = 0;
    size_t pan = 0;  // steps to the right, through the columns that were left out or cut
    size_t columns_left_out = 0;
    absl::flat_hash_map<std::string, size_t> widths;  // they only grow, so columns hold still
};

// The windows that the user has opened, and the innermost one's rows in the latest snapshot.
class Browser {
public:
    // Follows an exec. If `is_live`, it leaves the windows of a process that is gone. It says so
    // in the message that it yields.
    std::string show(std::shared_ptr<const Snapshot> snapshot, bool is_live);

    void open(const Place& place);
    void back();
    void home();
    void rank_by(Ranking ranking);

    void select(size_t position);  // clamped
    void sort_by(const std::string& heading);
    void reverse();
    void filter(std::string text);
    void toggle_idle_rows();

    // Null until the first has come; the table is empty until then.
    const Snapshot* snapshot() const { return snapshot_.get(); }
    const Table& table() const { return table_; }
    const Table& shown() const { return fields_ ? *fields_ : table_; }  // fields as rows
    const std::vector<size_t>& rows() const { return rows_; }           // of shown()
    const std::string& sorted_by() const;
    size_t hidden_idle_rows() const;
    bool is_home() const { return visits_.size() == 1; }
    Visit& visit() { return visits_.back(); }
    const Visit& visit() const { return visits_.back(); }

    // The selected row's, or else the window's.
    Subject subject() const;
    Focus focus() const;

    // These are remembered, since some take a pass over a whole process.
    const Line& cell(const Column& column, size_t row);
    const std::vector<Line>& details();
    const std::vector<Counts>& node_counts();
    const Line& about() const { return about_; }

private:
    std::string follow_process(const Snapshot& next, bool is_live);
    void rebuild();
    void arrange();
    void place_cursor();

    std::shared_ptr<const Snapshot> snapshot_;
    std::vector<Visit> visits_{1};
    Table table_;
    std::optional<Table> fields_;
    std::vector<size_t> rows_;
    absl::node_hash_map<std::pair<const Column*, size_t>, Line> cells_;
    std::optional<std::pair<size_t, std::vector<Line>>> details_;
    std::vector<Counts> node_counts_;
    Line about_;
};

}  // namespace numatop::ui
