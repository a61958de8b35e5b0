#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ui/views/line.h"
#include "ui/views/place.h"

namespace numatop::ui {

// With neither a number nor text, the figure was not measured.
struct Cell {
    std::optional<double> number;  // sorts the rows, and is what CSV holds
    std::string text;              // untrusted; where not empty, it is shown instead
    Tone tone = Tone::plain;

    Cell() = default;
    Cell(std::nullopt_t /*absent*/) {}
    Cell(std::string_view name, Tone tone = Tone::plain) : text(name), tone(tone) {}
    Cell(std::string name, Tone tone = Tone::plain) : text(std::move(name)), tone(tone) {}
    Cell(const char* name, Tone tone = Tone::plain) : text(name), tone(tone) {}
    template <typename Number>
        requires std::is_arithmetic_v<Number>
    Cell(Number value, Tone tone = Tone::plain) : number(static_cast<double>(value)), tone(tone) {}
    template <typename T>
    Cell(const std::optional<T>& maybe) : Cell(maybe ? Cell(*maybe) : Cell()) {}
};

enum class Format : uint8_t {
    name,     // aligned left, and searched by the filter
    subject,  // a name of any length: it goes last, and takes the room that is left
    text,     // aligned left
    code,     // text that is aligned right, such as an address
    id,       // a whole number that sorts upward
    whole,
    tenths,
    hundredths,
    size,
    gibibytes,
    fine_gibibytes,
    bar,  // of a percentage; only for the eye
};

enum class Parameters : uint8_t { shown, left_out };

// On a narrow screen the least needed columns go first.
enum class Need : uint8_t { always, high, medium, low };

struct Column {
    std::string heading;
    Format format = Format::whole;
    Need need = Need::always;
    // Where the source or the machine has no such figure, only the dump and CSV keep the column.
    bool measured = true;
    int intel_width = 0;  // in Intel's dump; 0 for our own columns
    char sort_key = 0;
    std::string_view unit;  // follows the number
    std::function<Cell(size_t row)> cell;
    // Where set, a shorter text for the screen's rows and the text report, which have the whole one
    // nearby.
    std::function<Cell(size_t row)> brief_cell;
    bool keeps_place = false;  // it is unmeasured only for now, so it stays, with dashes

    bool aligns_left() const { return format <= Format::text || format == Format::bar; }
    bool is_numeric() const { return format >= Format::id; }
    bool is_searched() const { return format <= Format::subject || format == Format::id; }

    Line shown(size_t row) const;
    Line shown_briefly(size_t row) const;
};

// One view of a snapshot, which must outlive it. Cells are worked out when they are asked for, so
// a screenful of 30,000 threads costs little more than a screenful of 30.
class Table {
public:
    enum class Layout : uint8_t {
        rows,
        fields,  // a single row, shown as one line for each column
        chains,  // the dump holds each row's details instead of its cells
    };

    std::string title;
    std::string intel_title;      // in the dump, for one of Intel's windows
    std::string subtitle;         // Intel's second title line, which stands in for the headings
    std::vector<Line> notes;      // above the rows
    std::function<Line()> about;  // sums up the process, thread or region, if there is one
    std::string if_empty = "Nothing was sampled in this interval.";
    Layout layout = Layout::rows;
    std::vector<Column> columns;
    size_t row_count = 0;
    size_t idle_rows = 0;      // so many at the end have no samples, and are shown only on request
    bool is_prose = false;     // its rows wrap where there is room, and its details always
    std::string ranked_by;     // the heading that the rows are sorted by, if any
    bool keeps_order = false;  // the rows make no sense in another order
    size_t first_selected = 0;
    std::shared_ptr<const Table> dump_prelude;  // Intel's window 10 opens with a row of window 6

    // What a row stands for, and the window that Enter opens on it. These may all be empty.
    std::function<Subject(size_t row)> subject_of;
    std::optional<Window> opens;
    std::function<std::vector<Line>(size_t row)> details;

    // Keeps alive what the cells refer to.
    template <typename T>
    const T& keep(T value) {
        auto kept = std::make_shared<const T>(std::move(value));
        kept_.push_back(kept);
        return *kept;
    }

    template <typename Item>
    const std::vector<Item>& set_rows(std::vector<Item> items) {
        row_count = items.size();
        return keep(std::move(items));
    }

    void add(Column column, std::function<Cell(size_t row)> cell);
    // A column of function names, which is brief without their parameters.
    void add_names(Column column, const std::function<Cell(size_t row, Parameters)>& cell);

    // The measured columns up to a need, in the order for people: subjects go last.
    std::vector<const Column*> shown_columns(Need least = Need::low) const;

private:
    std::vector<std::shared_ptr<const void>> kept_;
};

// A table of Layout::fields as rows of a label and a value.
Table transposed(const Table& fields, bool with_unmeasured);

// Sorts row numbers: figures downward, names and ids upward, absent ones last. Ties keep their
// order.
void sort_rows(std::vector<size_t>& rows, const Column& column, bool reversed);

}  // namespace numatop::ui
