#include "ui/views/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/text.h"

namespace numatop::ui {
namespace {

std::string format_number(double number, Format format) {
    constexpr double kGibibyte = 1 << 30;
    constexpr size_t kBarWidth = 10;
    switch (format) {
    case Format::tenths: return fmt::format("{:.1f}", number);
    case Format::hundredths: return fmt::format("{:.2f}", number);
    case Format::size: return format_size(static_cast<uint64_t>(std::clamp(number, 0.0, 0x1p63)));
    case Format::gibibytes: return fmt::format("{:.1f}G", number / kGibibyte);
    case Format::fine_gibibytes: return fmt::format("{:.2f}G", number / kGibibyte);
    case Format::bar: return bar_of(number / 100, kBarWidth);
    default: return fmt::format("{:.0f}", number);
    }
}

Line line_of(const Cell& value, Format format, std::string_view unit) {
    if (!value.text.empty()) return Line(value.text, value.tone);
    if (!value.number) return Line(format == Format::bar ? "" : "-", Tone::faint);
    const bool is_dull = *value.number == 0 && value.tone == Tone::plain && format != Format::id;
    return Line(format_number(*value.number, format).append(unit),
                is_dull ? Tone::faint : value.tone);
}

}  // namespace

Line Column::shown(size_t row) const {
    return line_of(cell(row), format, unit);
}

Line Column::shown_briefly(size_t row) const {
    return line_of(brief_cell ? brief_cell(row) : cell(row), format, unit);
}

void Table::add_names(Column column, const std::function<Cell(size_t row, Parameters)>& cell) {
    column.brief_cell = [cell](size_t row) { return cell(row, Parameters::left_out); };
    add(std::move(column), [cell](size_t row) { return cell(row, Parameters::shown); });
}

void Table::add(Column column, std::function<Cell(size_t row)> cell) {
    column.cell = std::move(cell);
    if (!column.measured) column.cell = [](size_t /*row*/) { return Cell(); };
    columns.push_back(std::move(column));
}

std::vector<const Column*> Table::shown_columns(Need least) const {
    std::vector<const Column*> shown;
    for (const bool subjects : {false, true}) {
        for (const Column& column : columns) {
            if (!(column.measured || column.keeps_place) || column.need > least) continue;
            if ((column.format == Format::subject) == subjects) shown.push_back(&column);
        }
    }
    return shown;
}

Table transposed(const Table& fields, bool with_unmeasured) {
    Table table = fields;
    table.layout = Table::Layout::rows;
    table.keeps_order = true;
    table.subject_of = nullptr;
    std::vector<Column> columns = std::exchange(table.columns, {});
    std::erase_if(columns, [&](const Column& column) {
        return fields.row_count == 0 || column.format == Format::bar ||
               !(column.measured || (with_unmeasured && column.intel_width > 0));
    });
    const auto& rows = table.set_rows(std::move(columns));
    table.add({"FIGURE", Format::name},
              [&rows](size_t row) { return Cell(rows[row].heading + ":", Tone::label); });
    table.add({"VALUE", Format::subject}, [&rows](size_t row) {
        Cell value = rows[row].cell(0);
        if (value.number) value.text = rows[row].shown(0).text();
        return value;
    });
    return table;
}

void sort_rows(std::vector<size_t>& rows, const Column& column, bool reversed) {
    struct Keyed {
        Cell cell;
        size_t row;
    };
    std::vector<Keyed> keyed;
    keyed.reserve(rows.size());
    for (const size_t row : rows) keyed.push_back({column.cell(row), row});
    std::vector<const Keyed*> order;
    order.reserve(rows.size());
    for (const Keyed& entry : keyed) order.push_back(&entry);

    const bool upward = (column.format <= Format::id) != reversed;
    const auto kind = [](const Cell& cell) { return cell.number ? 0 : cell.text.empty() ? 2 : 1; };
    std::ranges::stable_sort(order, [&](const Keyed* left, const Keyed* right) {
        if (kind(left->cell) != kind(right->cell)) return kind(left->cell) < kind(right->cell);
        if (!upward) std::swap(left, right);
        return left->cell.number ? *left->cell.number < *right->cell.number
                                 : left->cell.text < right->cell.text;
    });
    std::ranges::transform(order, rows.begin(), &Keyed::row);
}

}  // namespace numatop::ui
