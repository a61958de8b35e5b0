#pragma once

#include <string_view>

#include "profile/diff/diff.h"
#include "ui/export/text_sink.h"
#include "ui/page/run_over_time.h"

// One HTML file that needs no network and no server. docs/prove.md describes it.
namespace numatop::ui {

struct PageRun {
    std::string_view file;  // empty for live input
    const Snapshot& whole;
    RunOverTime& over_time;  // it has been given every interval of `whole`, and is used up
};

void write_html_report(TextSink& out, const PageRun& run);
void write_html_diff(TextSink& out, const PageRun& before, const PageRun& after, const Diff& diff,
                     size_t most_rows);

}  // namespace numatop::ui
