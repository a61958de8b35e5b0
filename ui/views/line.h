#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Text on its way to a terminal or a file, measured in terminal columns.
namespace numatop::ui {

enum class Tone : uint8_t {
    plain,
    faint,
    strong,
    label,
    good,
    warning,
    bad,
    heading,
    sorted_heading,
    selected,
    key,
};

// Its text is always printable.
class Line {
public:
    struct Span {
        std::string text;
        Tone tone = Tone::plain;
    };

    Line() = default;
    explicit Line(std::string_view untrusted, Tone tone = Tone::plain) { add(untrusted, tone); }

    Line& add(std::string_view untrusted, Tone tone = Tone::plain);
    Line& add(const Line& other);
    // Ends the line with a shell command, which can still be pasted when it is wrapped.
    Line& add_command(std::string_view untrusted, Tone tone);
    Line& pad_to(size_t width, Tone tone = Tone::plain);
    Line& paint(Tone tone);

    // Columns from `first` on. A wide character that an edge would split becomes a space.
    Line slice(size_t first, size_t width) const;

    // Exactly `width` columns; ".." marks a cut.
    Line fitted(size_t width, bool align_right = false) const;

    // Broken at spaces where there are any. Later lines are indented more than the first.
    // ".." marks a cut after `most_lines`.
    std::vector<Line> wrapped(size_t width, size_t most_lines = SIZE_MAX) const;

    size_t width() const { return width_; }
    const std::vector<Span>& spans() const { return spans_; }
    std::string text() const;  // without trailing spaces

private:
    void add_printable(std::string_view text, size_t width, Tone tone);
    std::vector<Line> wrapped_text(size_t width, size_t most_lines) const;
    std::vector<Line> wrapped_command(size_t width) const;

    std::vector<Span> spans_;
    size_t width_ = 0;
    std::optional<size_t> command_start_;  // a column
};

struct Glyph {
    char32_t character = 0;
    size_t bytes = 0, width = 0;
};

// The first character of printable text that is not empty.
Glyph first_glyph(std::string_view text);

// Like "|||  ". Any share above zero has a stroke.
std::string bar_of(double share, size_t width);

}  // namespace numatop::ui
