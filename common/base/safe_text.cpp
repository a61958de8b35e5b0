#include "common/base/safe_text.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <unistr.h>

#include <algorithm>

namespace numatop {
namespace {

bool is_control(ucs4_t c) {
    const bool separates_or_reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || separates_or_reorders;
}

bool needs_no_quotes(char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-+./:,@%").find(c) != std::string::npos;
}

}  // namespace

// Blocks without a branch in them compile to vector instructions.
bool is_plain_ascii(std::string_view text) {
    constexpr size_t kBlock = 16;
    for (; text.size() >= kBlock; text.remove_prefix(kBlock)) {
        uint8_t highest = 0;
        for (size_t i = 0; i < kBlock; ++i) highest = std::max<uint8_t>(highest, text[i] - ' ');
        if (highest > '~' - ' ') return false;
    }
    return std::ranges::all_of(text, absl::ascii_isprint);
}

std::string printable(std::string_view untrusted) {
    if (is_plain_ascii(untrusted)) return std::string(untrusted);
    std::string text;
    while (!untrusted.empty()) {
        ucs4_t character = 0;
        const int length = u8_mbtoucr(
            &character, reinterpret_cast<const uint8_t*>(untrusted.data()), untrusted.size());
        const bool shown = length > 0 && !is_control(character);
        text += shown ? std::string(untrusted.substr(0, length))
                      : fmt::format("\\x{:02x}", static_cast<uint8_t>(untrusted.front()));
        untrusted.remove_prefix(shown ? length : 1);
    }
    return text;
}

std::string shell_word(std::string_view untrusted) {
    if (!untrusted.empty() && std::ranges::all_of(untrusted, needs_no_quotes)) {
        return std::string(untrusted);
    }
    const bool needs_escapes = printable(untrusted) != untrusted;
    std::string quoted;
    for (const char c : untrusted) {
        if (needs_escapes && (c == '\'' || c == '\\')) quoted += '\\';
        quoted += c == '\'' && !needs_escapes ? std::string("'\\''") : std::string(1, c);
    }
    return fmt::format("{}'{}'", needs_escapes ? "$" : "", printable(quoted));
}

}  // namespace numatop
