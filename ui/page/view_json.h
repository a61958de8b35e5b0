#pragma once

#include "ui/export/json_writer.h"
#include "ui/views/table.h"

// The monitor's lines and tables, as the page's script takes them.
namespace numatop::ui {

// A name longer than anybody reads would only take the room of other rows.
std::string shortened(std::string_view name);

// [[text, tone], ...]
void write_line(JsonWriter& json, const Line& line);
void write_lines(JsonWriter& json, std::string_view name, const std::vector<Line>& lines);

void write_tables(JsonWriter& json, std::string_view name, const std::vector<Table>& tables,
                  size_t most_rows);

}  // namespace numatop::ui
