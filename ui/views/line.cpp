#include "ui/views/line.h"

#include <absl/strings/ascii.h>
#include <unistr.h>
#include <uniwidth.h>

#include <algorithm>
#include <cmath>

#include "common/base/safe_text.h"
#include "ui/views/shell_lines.h"

namespace numatop::ui {
namespace {

size_t width_of(std::string_view text) {
    size_t width = 0;
    while (!text.empty()) {
        const Glyph glyph = first_glyph(text);
        width += glyph.width;
        text.remove_prefix(glyph.bytes);
    }
    return width;
}

}  // namespace

Glyph first_glyph(std::string_view text) {
    if (absl::ascii_isascii(text.front())) return {static_cast<char32_t>(text.front()), 1, 1};
    ucs4_t character = 0;
    const int bytes =
        u8_mbtouc(&character, reinterpret_cast<const uint8_t*>(text.data()), text.size());
    return {character, static_cast<size_t>(bytes),
            static_cast<size_t>(std::max(uc_width(character, "UTF-8"), 0))};
}

void Line::add_printable(std::string_view text, size_t width, Tone tone) {
    width_ += width;
    if (!spans_.empty() && spans_.back().tone == tone) {
        spans_.back().text += text;
    } else if (!text.empty()) {
        spans_.push_back({std::string(text), tone});
    }
}

Line& Line::add(std::string_view untrusted, Tone tone) {
    if (is_plain_ascii(untrusted)) {
        add_printable(untrusted, untrusted.size(), tone);
    } else {
        const std::string text = printable(untrusted);
        add_printable(text, width_of(text), tone);
    }
    return *this;
}

Line& Line::add_command(std::string_view untrusted, Tone tone) {
    command_start_ = width_;
    return add(untrusted, tone);
}

Line& Line::add(const Line& other) {
    if (other.command_start_) command_start_ = width_ + *other.command_start_;
    for (const Span& span : other.spans_) add_printable(span.text, 0, span.tone);
    width_ += other.width_;
    return *this;
}

Line& Line::pad_to(size_t width, Tone tone) {
    if (width > width_) add_printable(std::string(width - width_, ' '), width - width_, tone);
    return *this;
}

Line& Line::paint(Tone tone) {
    for (Span& span : spans_) span.tone = tone;
    return *this;
}

Line Line::slice(size_t first, size_t width) const {
    Line part;
    const size_t end = first + width;
    size_t column = 0;
    for (const Span& span : spans_) {
        std::string kept;
        for (std::string_view rest = span.text; !rest.empty() && column <= end;) {
            const Glyph glyph = first_glyph(rest);
            const size_t next = column + glyph.width;
            if (column >= first && next <= end) {
                kept += rest.substr(0, glyph.bytes);
            } else if (next > first && column < end) {
                kept += ' ';
            }
            column = next;
            rest.remove_prefix(glyph.bytes);
        }
        part.add_printable(kept, width_of(kept), span.tone);
    }
    return part;
}

Line Line::fitted(size_t width, bool align_right) const {
    constexpr std::string_view kCut = "..";
    if (width_ > width) {
        if (width <= kCut.size()) return slice(0, width);
        return slice(0, width - kCut.size()).add(kCut, Tone::faint);
    }
    return Line().pad_to(align_right ? width - width_ : 0).add(*this).pad_to(width);
}

std::vector<Line> Line::wrapped(size_t width, size_t most_lines) const {
    if (width_ <= width) return {*this};
    std::vector<Line> lines =
        command_start_ ? wrapped_command(width) : wrapped_text(width, most_lines);
    if (lines.size() > most_lines) {
        lines.resize(most_lines);
        if (most_lines > 0) lines.back() = lines.back().add("..", Tone::faint).fitted(width);
    }
    return lines;
}

std::vector<Line> Line::wrapped_command(size_t width) const {
    std::vector<Line> lines{slice(0, *command_start_)};
    const std::string command = slice(*command_start_, width_).text();
    for (const std::string& piece : shell_lines(command, width, *command_start_)) {
        lines.back().add(piece, spans_.back().tone);
        lines.emplace_back();
    }
    lines.pop_back();
    return lines;
}

// It stops one line past `most_lines`.
std::vector<Line> Line::wrapped_text(size_t width, size_t most_lines) const {
    // One byte for each column, so that positions in it are columns.
    std::string shape;
    for (const Span& span : spans_) {
        for (std::string_view rest = span.text; !rest.empty();) {
            const Glyph glyph = first_glyph(rest);
            shape += std::string_view(glyph.character == ' ' ? " " : "ab").substr(0, glyph.width);
            rest.remove_prefix(glyph.bytes);
        }
    }
    const size_t hanging = std::min(std::min(shape.find('a'), width) + 2, width / 2);
    std::vector<Line> lines;
    size_t start = 0;
    do {
        const size_t indent = lines.empty() ? 0 : hanging;
        const size_t room = std::max<size_t>(width - indent, 2);
        size_t end = std::min(start + room, width_);
        if (end < width_) {
            const size_t space = shape.rfind(' ', end);
            if (space != std::string::npos && space > start + room / 2) end = space;
            if (shape[end] == 'b') --end;
        }
        lines.push_back(Line().pad_to(indent).add(slice(start, end - start)));
        start = shape.find_first_not_of(' ', end);
    } while (start != std::string::npos && lines.size() <= most_lines);
    return lines;
}

std::string Line::text() const {
    std::string text;
    for (const Span& span : spans_) text += span.text;
    absl::StripTrailingAsciiWhitespace(&text);
    return text;
}

std::string bar_of(double share, size_t width) {
    const double strokes = std::min(share, 1.0) * static_cast<double>(width);
    std::string bar(share > 0 ? std::max<size_t>(std::lround(strokes), 1) : 0, '|');
    bar.resize(width, ' ');
    return bar;
}

}  // namespace numatop::ui
