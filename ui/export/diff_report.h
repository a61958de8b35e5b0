#pragma once

#include <string_view>

#include "profile/diff/diff.h"
#include "ui/export/table_text.h"

namespace numatop::ui {

struct ComparedRun {
    std::string_view file;
    const Snapshot& snapshot;
};

// Each table has at most `most_rows`.
void write_text_diff(TextSink& out, const ComparedRun& before, const ComparedRun& after,
                     const Diff& diff, size_t most_rows, size_t width = kTextWidth);
void write_json_diff(TextSink& out, const ComparedRun& before, const ComparedRun& after,
                     const Diff& diff, size_t most_rows);

}  // namespace numatop::ui
