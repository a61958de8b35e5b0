#pragma once

#include "ui/export/text_sink.h"
#include "ui/views/place.h"

namespace numatop::ui {

struct ReportStyle {
    std::optional<Ranking> ranking;
    size_t most_rows = SIZE_MAX;  // of each table
};

// The findings, the machine, the ranked processes, and then a section on each of the first few.
void write_text_report(TextSink& out, const Snapshot& snapshot, const ReportStyle& style);

// One window, for every process, region or node that it applies to.
void write_view_text(TextSink& out, const Snapshot& snapshot, Window window,
                     const ReportStyle& style);
void write_view_csv(TextSink& out, const Snapshot& snapshot, Window window,
                    const ReportStyle& style);

}  // namespace numatop::ui
