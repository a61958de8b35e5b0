#pragma once

#include "ui/export/table_text.h"
#include "ui/views/place.h"

namespace numatop::ui {

struct ReportStyle {
    std::optional<Ranking> ranking;
    std::optional<size_t> most_rows;  // of each table
    // For the text report, which otherwise fits a few screens.
    bool is_full = false;
    size_t width = kTextWidth;
};

// The findings, the machine, the ranked processes, and then a section on each of the first few.
void write_text_report(TextSink& out, const Snapshot& snapshot, const ReportStyle& style);

// One window, for every process, region or node that it applies to.
void write_view_text(TextSink& out, const Snapshot& snapshot, Window window,
                     const ReportStyle& style);
void write_view_csv(TextSink& out, const Snapshot& snapshot, Window window,
                    const ReportStyle& style);

}  // namespace numatop::ui
