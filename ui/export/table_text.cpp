#include "ui/export/table_text.h"

#include <absl/strings/str_replace.h>

#include <cmath>

#include "common/base/safe_text.h"
#include "common/base/text.h"

namespace numatop::ui {
namespace {

// A name wider than this pushes the rest of its own row aside, rather than widen every row.
constexpr size_t kWidestAligned = 40;

void append_cell(Line& line, const Line& cell, size_t width, bool aligns_left) {
    const size_t padding = width - std::min(width, cell.width());
    const size_t end = line.width() + std::max(width, cell.width());
    line.pad_to(line.width() + (aligns_left ? 0 : padding)).add(cell).pad_to(end);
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

void write_rows(TextSink& out, const Table& table, const TextStyle& style) {
    if (table.layout == Table::Layout::fields)
        return write_rows(out, transposed(table, false), style);
    if (table.row_count == 0) {
        out << style.indent << printable(table.if_empty) << "\n";
        return;
    }
    std::vector<const Column*> columns = table.shown_columns(style.least);
    std::erase_if(columns, [](const Column* column) { return column->format == Format::bar; });
    const size_t count = std::min(table.row_count, style.most_rows);
    // Every cell is worked out twice rather than held: a million chains would fill memory.
    std::vector<size_t> widths;
    for (const Column* column : columns) {
        size_t& width = widths.emplace_back(column->heading.size());
        if (column == columns.back() && column->aligns_left()) break;
        for (size_t row = 0; row < count; ++row) {
            width = std::max(width, std::min(column->shown(row).width(), kWidestAligned));
        }
    }
    const auto write_line = [&](const auto& cell_of) {
        Line line(style.indent);
        for (size_t index = 0; index < columns.size(); ++index) {
            append_cell(line, cell_of(*columns[index]), widths[index],
                        columns[index]->aligns_left());
            line.add("  ");
        }
        out << line.text() << "\n";
    };
    write_line([](const Column& column) { return Line(column.heading); });
    for (size_t row = 0; row < count; ++row) {
        const bool is_detailed = row < style.detailed_rows && table.details;
        // A chain's details repeat its names.
        const bool skips_names = is_detailed && table.layout == Table::Layout::chains;
        write_line([&](const Column& column) {
            if (skips_names && column.format == Format::subject) return Line();
            return style.is_brief ? column.shown_briefly(row) : column.shown(row);
        });
        if (!is_detailed) continue;
        for (const Line& line : table.details(row)) {
            if (line.width() > 0) out << style.indent << "        " << line.text() << "\n";
        }
    }
    if (count < table.row_count)
        out << style.indent << fmt::format("and {} more\n", table.row_count - count);
}

void write_dump(TextSink& out, const Table& table, std::span<const size_t> rows,
                std::string_view sorted_by) {
    out << "\n*** " << printable(table.title) << "\n";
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
