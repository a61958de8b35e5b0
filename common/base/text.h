#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"

// Numbers, lists and lines as the kernel prints them and as users type them.
namespace numatop {

std::string_view trimmed(std::string_view text);

// Pieces between any of the separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

inline std::vector<std::string_view> lines_of(std::string_view text) {
    return split(text, "\r\n");
}

inline std::vector<std::string_view> words_of(std::string_view text) {
    return split(text, " \t\r\n");
}

// The whole text, apart from surrounding white space, must be the number.
template <typename Integer = uint64_t>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
    text = trimmed(text);
    Integer value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return value;
}

// With or without 0x, in either letter case.
std::optional<uint64_t> parse_hex(std::string_view text);

// Hexadecimal after 0x, else decimal.
std::optional<uint64_t> parse_number(std::string_view text);

// The rest of the first line that starts with `key` and then a colon or white space.
std::optional<std::string_view> field_of(std::string_view text, std::string_view key);

// "0-2,5" is {0, 1, 2, 5}. Ids from kMaxListedId up are refused.
constexpr int kMaxListedId = 1 << 15;
std::optional<std::vector<int>> parse_ranges(std::string_view text);
std::string format_ranges(std::vector<int> numbers);

template <typename Id>
std::optional<std::vector<Id>> parse_id_list(std::string_view text) {
    const auto numbers = parse_ranges(text);
    if (!numbers) return std::nullopt;
    std::vector<Id> ids;
    ids.reserve(numbers->size());
    for (const int number : *numbers) ids.push_back(static_cast<Id>(number));
    return ids;
}

template <typename Id>
std::string format_id_list(const std::vector<Id>& ids) {
    std::vector<int> numbers;
    numbers.reserve(ids.size());
    for (const Id id : ids) numbers.push_back(raw(id));
    return format_ranges(std::move(numbers));
}

// In binary units: 512B, 4K, 2M, 1.5G.
std::string format_size(uint64_t bytes);

}  // namespace numatop
