#include "common/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace numatop {
namespace {

bool has_hex_prefix(std::string_view text) {
    return text.starts_with("0x") || text.starts_with("0X");
}

}  // namespace

std::string_view trimmed(std::string_view text) {
    const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
    while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
    return text;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
        const size_t end = text.find_first_of(separators, start);
        pieces.push_back(text.substr(start, end - start));
        start = text.find_first_not_of(separators, end);
    }
    return pieces;
}

std::optional<uint64_t> parse_hex(std::string_view text) {
    text = trimmed(text);
    return parse_integer(text.substr(has_hex_prefix(text) ? 2 : 0), 16);
}

std::optional<uint64_t> parse_number(std::string_view text) {
    return has_hex_prefix(trimmed(text)) ? parse_hex(text) : parse_integer(text);
}

std::optional<std::string_view> field_of(std::string_view text, std::string_view key) {
    for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
        if (at != 0 && text[at - 1] != '\n') continue;
        std::string_view value = text.substr(at + key.size());
        value = value.substr(0, value.find('\n'));
        if (value.find_first_of(": \t") != 0) continue;
        value = trimmed(value);
        return value.starts_with(':') ? trimmed(value.substr(1)) : value;
    }
    return std::nullopt;
}

std::optional<std::vector<int>> parse_ranges(std::string_view text) {
    std::vector<int> numbers;
    for (const std::string_view piece : split(text, std::string_view(", \t\r\n\0", 6))) {
        const size_t dash = piece.find('-');
        const auto first = parse_integer<int>(piece.substr(0, dash));
        const auto last =
            dash == std::string_view::npos ? first : parse_integer<int>(piece.substr(dash + 1));
        if (!first || !last || *first > *last || *last >= kMaxListedId) return std::nullopt;
        if (numbers.size() > kMaxListedId) return std::nullopt;
        for (int number = *first; number <= *last; ++number) numbers.push_back(number);
    }
    return numbers;
}

std::string format_ranges(std::vector<int> numbers) {
    std::ranges::sort(numbers);
    std::string text;
    for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] <= numbers[last] + 1) ++last;
        text += fmt::format("{}{}", text.empty() ? "" : ",", numbers[first]);
        if (numbers[last] != numbers[first]) text += fmt::format("-{}", numbers[last]);
    }
    return text;
}

std::string format_size(uint64_t bytes) {
    constexpr std::string_view kUnits = "BKMGTPE";
    size_t unit = 0;
    auto value = static_cast<double>(bytes);
    for (; value >= 1023.95; ++unit) value /= 1024;
    std::string number = fmt::format("{:.1f}", value);
    if (number.ends_with(".0")) number.resize(number.size() - 2);
    return number + kUnits[unit];
}

}  // namespace numatop
