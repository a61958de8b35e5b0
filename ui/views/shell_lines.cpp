#include "ui/views/shell_lines.h"

#include <algorithm>

#include "ui/views/line.h"

namespace numatop::ui {
namespace {

// Follows a command's quotes, and cuts it into pieces that no line break may split.
class ShellScanner {
public:
    explicit ShellScanner(std::string_view command) : rest_(command) {}

    bool at_end() const { return rest_.empty(); }

    // What opened the single quotes that it is in, if any.
    std::string_view open_quote() const { return quote_ == "\"" ? "" : quote_; }

    // Columns up to the next space, as far as `most`; 0 within a word.
    size_t coming_word(size_t most) const {
        return follows_space_ ? std::min(rest_.substr(0, most).find(' '), rest_.size()) : 0;
    }

    std::string_view next() {
        size_t bytes = first_glyph(rest_).bytes;
        if (rest_.front() == '\\' && quote_ != "'" && rest_.size() > 1) {
            const bool is_hex = quote_ == "$'" && rest_[1] == 'x';
            bytes = is_hex ? 4 : 1 + first_glyph(rest_.substr(1)).bytes;
        } else if (!quote_.empty()) {
            if (rest_.front() == quote_.back()) quote_ = {};
        } else if (rest_.starts_with("$'") || rest_.front() == '\'' || rest_.front() == '"') {
            bytes = rest_.front() == '$' ? 2 : 1;
            quote_ = rest_.substr(0, bytes);
        } else if (rest_.front() == '#' && follows_space_) {
            bytes = rest_.size();  // a comment cannot be continued
        }
        const std::string_view piece = rest_.substr(0, bytes);
        rest_.remove_prefix(piece.size());
        follows_space_ = piece == " " && quote_.empty();
        return piece;
    }

private:
    std::string_view rest_, quote_;
    bool follows_space_ = false;
};

}  // namespace

std::vector<std::string> shell_lines(std::string_view command, size_t width, size_t used) {
    constexpr size_t kEnding = 2;  // a closing quote and a backslash
    if (used + Line(command).width() <= width) return {std::string(command)};
    std::vector<std::string> lines(1);
    for (ShellScanner scanner(command); !scanner.at_end();) {
        const std::string_view quote = scanner.open_quote();
        const size_t word = scanner.coming_word(width);
        const std::string_view piece = scanner.next();
        const size_t columns = Line(piece).width();
        // A word moves down whole, unless it would not fit there either.
        const size_t wanted = word + kEnding < width ? std::max(word, columns) : columns;
        if (used + wanted + kEnding > width && lines.back().size() > quote.size()) {
            lines.back() += quote.empty() ? "\\" : "'\\";
            used = lines.emplace_back(quote).size();
        }
        lines.back() += piece;
        used += columns;
    }
    return lines;
}

}  // namespace numatop::ui
