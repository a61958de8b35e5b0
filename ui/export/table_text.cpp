#include "ui/export/table_text.h"

#include <absl/strings/str_replace.h>

#include <cmath>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "ui/views/layout.h"
#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

// A name wider than this pushes the rest of its own row aside, rather than widen every row.
constexpr size_t kWidestAligned = 40;

void append_cell(Line& line, const Line& cell, size_t width, bool aligns_left) {
    const size_t padding = width - std::min(width, cell.width());
    const size_t end = line.width() + std::max(width, cell.width());
    line.pad_to(line.width() + (aligns_left ? 0 : padding)).add(cell).pad_to(end);
}

constexpr size_t kTextGap = 2, kBriefCellLines = 2, kBriefDetails = 6;

Line text_cell(const Column& column, size_t row, const TextStyle& style) {
    return style.is_brief ? column.shown_briefly(row) : column.shown(row);
}

// Every cell is worked out twice rather than held: a million chains would fill memory.
std::vector<Slot> text_slots(const Table& table, size_t rows, const TextStyle& style) {
    std::vector<const Column*> columns = table.shown_columns(style.least);
    std::erase_if(columns, [](const Column* column) { return column->format == Format::bar; });
    std::vector<Slot> slots;
    for (const Column* column : columns) {
        Slot slot{column, Line(column->heading), column->heading == table.ranked_by};
        const bool is_open_ended =
            !style.width && column == columns.back() && column->aligns_left();
        slot.natural = slot.heading.width();
        for (size_t row = 0; row < rows && !is_open_ended; ++row) {
            const size_t width = text_cell(*column, row, style).width();
            slot.natural =
                std::max(slot.natural, style.width ? width : std::min(width, kWidestAligned));
        }
        slot.width = slot.natural;
        slots.push_back(std::move(slot));
    }
    if (style.width) fit_columns(slots, *style.width - style.indent.size(), kTextGap);
    return slots;
}

void write_row(TextSink& out, std::span<const Slot> slots, const TextStyle& style,
               const std::function<Line(const Slot&)>& cell_of) {
    if (style.width) {
        const size_t most_lines = style.is_brief ? kBriefCellLines : SIZE_MAX;
        for (const Line& line : row_lines(slots, kTextGap, most_lines, cell_of))
            out << style.indent << line.text() << "\n";
        return;
    }
    Line line(style.indent);
    for (const Slot& slot : slots) {
        append_cell(line, cell_of(slot), slot.width, slot.column->aligns_left());
        line.pad_to(line.width() + kTextGap);
    }
    out << line.text() << "\n";
}

void write_details(TextSink& out, std::vector<Line> details, const TextStyle& style) {
    std::erase_if(details, [](const Line& line) { return line.width() == 0; });
    if (style.is_brief && details.size() > kBriefDetails + 1) {
        const size_t more = details.size() - kBriefDetails;
        details.resize(kBriefDetails);
        details.emplace_back(fmt::format("and {} more", more));
    }
    const std::string indent = fmt::format("{}{:8}", style.indent, "");
    for (const Line& line : details) {
        write_wrapped(out, indent, line, style.width.value_or(SIZE_MAX),
                      style.is_brief ? kBriefCellLines : SIZE_MAX);
    }
}

// Intel's columns in their order, then ours.
std::vector<const Column*> dump_columns(const Table& table) {
    std::vector<const Column*> columns;
    for (const Column& column : table.columns) {
        if (column.format != Format::bar) columns.push_back(&column);
    }
    std::ranges::stable_sort(columns, {}, [](const Column* column) {
        return column->intel_width > 0 ? 0 : column->format == Format::subject ? 2 : 1;
    });
    return columns;
}

// Aligned right, and never touching the field before it.
void append_dump_field(std::string& line, const Line& field, size_t width) {
    line.append(std::max(width, field.width() + 1) - field.width(), ' ').append(field.text());
}

size_t dump_width(const Column& column) {
    constexpr size_t kOwnWidth = 10, kOwnTextWidth = 16;
    if (column.intel_width > 0) return column.intel_width;
    return std::max(column.is_numeric() ? kOwnWidth : kOwnTextWidth, column.heading.size() + 2);
}

// Intel's headings double the percent sign, and their figures stand one place to the left.
bool has_double_percent(const Column& column) {
    return column.intel_width > 0 && column.heading.ends_with('%');
}

void dump_rows(TextSink& out, const Table& table, std::span<const size_t> rows,
               std::string_view sorted_by) {
    const std::vector<const Column*> columns = dump_columns(table);
    std::string line;
    if (table.subtitle.empty() && !columns.empty()) {
        for (const Column* column : columns) {
            const Line heading(fmt::format("{}{}{}", column->heading == sorted_by ? "*" : "",
                                           column->heading,
                                           has_double_percent(*column) ? "%" : ""));
            append_dump_field(line, heading, dump_width(*column));
        }
        out << line << "\n";
    }
    for (const size_t row : rows) {
        line.clear();
        size_t shortfall = 0;
        for (const Column* column : columns) {
            const size_t width =
                dump_width(*column) + std::exchange(shortfall, has_double_percent(*column) ? 1 : 0);
            append_dump_field(line, column->shown(row), width - shortfall);
        }
        out << line << "\n";
    }
}

void dump_fields(TextSink& out, const Table& table) {
    constexpr size_t kLabelWidth = 30, kValueWidth = 15;
    const Table fields = transposed(table, true);
    for (size_t row = 0; row < fields.row_count; ++row) {
        const Line label = fields.columns[0].shown(row);
        std::string line = label.text();
        append_dump_field(line, fields.columns[1].shown(row),
                          kValueWidth + kLabelWidth - std::min(kLabelWidth, label.width()));
        out << line << "\n";
    }
}

void dump_chains(TextSink& out, const Table& table, std::span<const size_t> rows) {
    out << "Call-chain list:\n\n";
    if (rows.empty()) out << "<- Detecting call-chain ... -> \n";
    const std::vector<const Column*> columns = table.shown_columns(Need::medium);
    for (size_t rank = 0; rank < rows.size(); ++rank) {
        out << (rank > 0 ? " \n" : "") << fmt::format("<- call-chain {}: ->", rank + 1);
        for (const Column* column : columns) {
            if (column->is_numeric())
                out << "  " << column->heading << " " << column->shown(rows[rank]).text();
        }
        out << "\n";
        for (const Line& frame : table.details(rows[rank])) out << frame.text() << "\n";
    }
}

std::string csv_text(std::string_view untrusted) {
    std::string text = printable(untrusted);
    // A spreadsheet would run these as formulas.
    if (trimmed(text).find_first_of("=+-@") == 0) text = fmt::format("'{}", text);
    if (text.find_first_of(",\";") == std::string::npos) return text;
    return fmt::format("\"{}\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}));
}

std::string csv_field(const Cell& cell, Format format) {
    if (!cell.number || format == Format::code)
        return trimmed(cell.text).empty() ? "" : csv_text(cell.text);
    const double number = *cell.number;
    return number == std::floor(number) ? fmt::format("{:.0f}", number)
                                        : fmt::format("{:.4f}", number);
}

}  // namespace

void write_wrapped(TextSink& out, std::string_view indent, const Line& line, size_t width,
                   size_t most_lines) {
    for (const Line& piece : Line(indent).add(line).wrapped(width, most_lines))
        out << piece.text() << "\n";
}

void write_rows(TextSink& out, const Table& table, const TextStyle& style) {
    if (table.layout == Table::Layout::fields)
        return write_rows(out, transposed(table, false), style);
    if (table.row_count == 0)
        return write_wrapped(out, style.indent, Line(table.if_empty),
                             style.width.value_or(SIZE_MAX));
    const size_t listed = table.row_count - (style.is_brief ? table.idle_rows : 0);
    const size_t count = std::min(listed, style.most_rows);
    const std::vector<Slot> slots = text_slots(table, count, style);
    write_row(out, slots, style, [](const Slot& slot) { return slot.heading; });
    for (size_t row = 0; row < count; ++row) {
        const bool is_detailed = row < style.detailed_rows && table.details;
        // A chain's details repeat its names.
        const bool skips_names = is_detailed && table.layout == Table::Layout::chains;
        write_row(out, slots, style, [&](const Slot& slot) {
            if (skips_names && slot.column->format == Format::subject) return Line();
            return text_cell(*slot.column, row, style);
        });
        if (is_detailed) write_details(out, table.details(row), style);
    }
    if (count < listed) out << style.indent << fmt::format("and {} more\n", listed - count);
}

void write_dump(TextSink& out, const Table& table, std::span<const size_t> rows,
                std::string_view sorted_by) {
    out << "\n*** " << printable(known(table.intel_title).value_or(table.title)) << "\n";
    if (!table.subtitle.empty()) out << "*** " << printable(table.subtitle) << "\n";
    if (table.dump_prelude) {
        const std::vector<size_t> only(std::min<size_t>(table.dump_prelude->row_count, 1));
        dump_rows(out, *table.dump_prelude, only, "");
    }
    switch (table.layout) {
    case Table::Layout::rows: return dump_rows(out, table, rows, sorted_by);
    case Table::Layout::fields: return dump_fields(out, table);
    case Table::Layout::chains: return dump_chains(out, table, rows);
    }
}

void write_csv_headings(TextSink& out, const Table& table, const LeadingCells& leading) {
    if (table.layout == Table::Layout::fields)
        return write_csv_headings(out, transposed(table, true), leading);
    std::vector<std::string> fields;
    for (const auto& [heading, cell] : leading) fields.push_back(heading);
    for (const Column* column : dump_columns(table)) fields.push_back(csv_text(column->heading));
    out << fmt::format("{}\n", fmt::join(fields, ","));
}

void write_csv_rows(TextSink& out, const Table& table, const LeadingCells& leading,
                    size_t most_rows) {
    if (table.layout == Table::Layout::fields)
        return write_csv_rows(out, transposed(table, true), leading, most_rows);
    std::string start;
    for (const auto& [heading, cell] : leading) start += csv_field(cell, Format::name) + ",";
    const std::vector<const Column*> columns = dump_columns(table);
    for (size_t row = 0; row < std::min(table.row_count, most_rows); ++row) {
        std::string_view separator = start;
        for (const Column* column : columns) {
            out << std::exchange(separator, ",") << csv_field(column->cell(row), column->format);
        }
        out << "\n";
    }
}

}  // namespace numatop::ui
