#include "cli/help_text.h"

#include <fmt/format.h>

#include "common/base/text.h"

namespace numatop::cli {
namespace {

constexpr size_t kHelpWidth = 80, kHelpColumn = 26;

// Adds the pieces between `separator`s to the last line of `text`, and breaks lines after one.
void append_broken(std::string& text, std::string_view pieces, char separator, size_t indent) {
    bool is_first = true;
    for (const std::string_view piece : split(pieces, {&separator, 1})) {
        const size_t used = text.size() - (text.rfind('\n') + 1);
        if (!std::exchange(is_first, false)) {
            const bool fits = used + piece.size() + 2 <= kHelpWidth;
            if (fits || separator != ' ') text += separator;
            if (!fits) text += "\n" + std::string(indent, ' ');
        }
        text += piece;
    }
}

void append_entry(std::string& text, const Help::Entry& entry) {
    append_broken(text += "  ", entry.names, '|', 6);
    const size_t used = entry.names.size() + 2;
    text += used + 2 <= kHelpColumn ? std::string(kHelpColumn - used, ' ')
                                    : "\n" + std::string(kHelpColumn, ' ');
    append_broken(text, entry.text, ' ', kHelpColumn);
    text += "\n";
}

}  // namespace

std::string help_text(const Help& help) {
    std::string text;
    append_broken(text, help.summary, ' ', 0);
    text += help.examples.empty() ? "\n" : "\n\nExamples:\n";
    for (const auto& [command, purpose] : help.examples)
        text += fmt::format("  # {}\n  {}\n", purpose, command);
    text += fmt::format("\nUsage: {}\n", help.usage);
    for (const auto& [title, entries] : help.sections) {
        if (!entries.empty()) text += fmt::format("\n{}:\n", title);
        for (const Help::Entry& entry : entries) append_entry(text, entry);
    }
    if (help.footer.empty()) return text;
    append_broken(text += "\n", help.footer, ' ', 0);
    return text + "\n";
}

}  // namespace numatop::cli
