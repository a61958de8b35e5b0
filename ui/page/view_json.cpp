#include "ui/page/view_json.h"

#include <ranges>

namespace numatop::ui {
namespace {

constexpr size_t kWidestText = 400;

Line shortened(const Line& line) {
    return line.width() > kWidestText ? line.fitted(kWidestText) : line;
}

// A class in page.css.
std::string_view class_of(Tone tone) {
    switch (tone) {
    case Tone::faint: return "faint";
    case Tone::strong: return "strong";
    case Tone::label: return "label";
    case Tone::good: return "good";
    case Tone::warning: return "warning";
    case Tone::bad: return "bad";
    default: return "";
    }
}

void write_table(JsonWriter& json, const Table& table, size_t most_rows) {
    if (table.layout == Table::Layout::fields)
        return write_table(json, transposed(table, false), most_rows);
    std::vector<const Column*> columns = table.shown_columns(Need::medium);
    std::erase_if(columns, [](const Column* column) { return column->format == Format::bar; });
    const size_t count = std::min(table.row_count, most_rows);
    json.field("title", table.title);
    json.field("ifEmpty", table.if_empty);
    json.field("keepsOrder", table.keeps_order);
    json.field("rowsLeftOut", table.row_count - count);
    write_lines(json, "notes", table.notes);
    json.objects("columns", columns, [&](const Column* column) {
        json.field("heading", column->heading);
        json.field("style", std::string_view(column->format == Format::subject ? "text.wide"
                                             : column->aligns_left()           ? "text"
                                                                               : ""));
    });
    json.key("rows").array([&] {
        for (size_t row = 0; row < count; ++row) {
            json.array([&] {
                for (const Column* column : columns) {
                    json.array([&] {
                        write_line(json, column->shown_briefly(row));
                        json.value(column->cell(row).number);
                    });
                }
            });
        }
    });
}

}  // namespace

std::string shortened(std::string_view name) {
    return shortened(Line(name)).text();
}

void write_line(JsonWriter& json, const Line& line) {
    const Line shown = shortened(line);
    json.array([&] {
        for (const Line::Span& span : shown.spans())
            json.value(std::vector<std::string_view>{span.text, class_of(span.tone)});
    });
}

void write_lines(JsonWriter& json, std::string_view name, const std::vector<Line>& lines) {
    json.key(name).array([&] {
        for (const Line& line : lines) write_line(json, line);
    });
}

void write_tables(JsonWriter& json, std::string_view name, const std::vector<Table>& tables,
                  size_t most_rows) {
    json.objects(name, tables, [&](const Table& table) { write_table(json, table, most_rows); });
}

}  // namespace numatop::ui
