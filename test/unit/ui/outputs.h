#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <numeric>
#include <string>

#include "test/support/scratch.h"
#include "ui/export/table_text.h"
#include "ui/export/text_report.h"
#include "ui/export/text_sink.h"
#include "ui/views/windows.h"

namespace numatop::ui {

// An escape, a line end, quotes, a formula, a frame separator, broken UTF-8 and a wide character.
inline const std::string kTaint = "=\x1b[2J\n\"a\",;\xff\xe6\x97\xa5";

inline std::string written_by(const std::function<void(TextSink&)>& write) {
    const test::Scratch scratch;
    OutputFile file = OutputFile::create(scratch / "out").value();
    TextSink out(file);
    write(out);
    EXPECT_TRUE(out.flush());
    EXPECT_TRUE(file.publish());
    return scratch.read("out");
}

inline std::string dump_of(const Snapshot& snapshot, const Place& place) {
    const Table table = make_table(snapshot, place);
    std::vector<size_t> rows(table.row_count);
    std::iota(rows.begin(), rows.end(), 0);
    return written_by([&](TextSink& out) { write_dump(out, table, rows, table.ranked_by); });
}

inline std::string view_text(const Snapshot& snapshot, Window window,
                             std::optional<Ranking> ranking = {}) {
    return written_by([&](TextSink& out) { write_view_text(out, snapshot, window, {ranking}); });
}

inline std::string view_csv(const Snapshot& snapshot, Window window) {
    return written_by([&](TextSink& out) { write_view_csv(out, snapshot, window, {}); });
}

inline std::string report_of(const Snapshot& snapshot, const ReportStyle& style = {}) {
    return written_by([&](TextSink& out) { write_text_report(out, snapshot, style); });
}

// With runs of spaces as one.
inline std::string squeezed(std::string text) {
    const auto repeats = std::ranges::unique(
        text, [](char left, char right) { return left == ' ' && right == ' '; });
    text.erase(repeats.begin(), repeats.end());
    return text;
}

}  // namespace numatop::ui
