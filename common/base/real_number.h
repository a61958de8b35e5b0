#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <string_view>

#include "common/base/text.h"

namespace numatop {

// The whole text, apart from surrounding white space, must be a finite number.
inline std::optional<double> parse_real(std::string_view text) {
    text = trimmed(text);
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace numatop
