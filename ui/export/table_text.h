#pragma once

#include "ui/export/text_sink.h"
#include "ui/views/table.h"

// One table as plain text: for people, in the layout of Intel's dump, and as CSV.
namespace numatop::ui {

struct TextStyle {
    size_t most_rows = SIZE_MAX;
    Need least = Need::low;
    size_t detailed_rows = 0;  // so many have their details beneath them
    std::string_view indent;
    // Names are shortened (see Column::brief_cell), and idle rows and long details left out.
    bool is_brief = false;
    // Where set, the least needed columns are left out and text wraps, to keep within it.
    std::optional<size_t> width;
};

// Of reports for people, unless their terminal is wider or narrower.
constexpr size_t kTextWidth = 100;

void write_wrapped(TextSink& out, std::string_view indent, const Line& line, size_t width,
                   size_t most_lines = SIZE_MAX);

// Headings and rows, without the title and the notes.
void write_rows(TextSink& out, const Table& table, const TextStyle& style);

// `rows` are in the order wanted; `sorted_by` is the heading that gains a star.
void write_dump(TextSink& out, const Table& table, std::span<const size_t> rows,
                std::string_view sorted_by);

// `leading` cells open every line, so that the tables of several processes can make one file.
using LeadingCells = std::vector<std::pair<std::string, Cell>>;
void write_csv_headings(TextSink& out, const Table& table, const LeadingCells& leading);
void write_csv_rows(TextSink& out, const Table& table, const LeadingCells& leading,
                    size_t most_rows);

}  // namespace numatop::ui
