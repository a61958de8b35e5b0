#include "common/os/root.h"

#include <algorithm>
#include <filesystem>

#include "common/base/text.h"

namespace numatop::os {

Root::Root(std::string directory) : prefix_(std::move(directory)) {
    if (!prefix_.ends_with('/')) prefix_ += '/';
}

bool Root::exists(std::string_view relative) const {
    return ::access(path(relative).c_str(), F_OK) == 0;
}

std::optional<std::string> Root::read_line(std::string_view relative) const {
    const auto text = read(relative);
    if (!text) return std::nullopt;
    return std::string(trimmed(*text));
}

std::optional<int64_t> Root::read_integer(std::string_view relative) const {
    const auto text = read(relative);
    return text ? parse_integer<int64_t>(*text) : std::nullopt;
}

std::optional<std::string> Root::read_link(std::string_view relative) const {
    std::error_code error;
    const auto target = std::filesystem::read_symlink(path(relative), error);
    if (error) return std::nullopt;
    return target.string();
}

std::vector<std::string> Root::list(std::string_view relative) const {
    auto names = list_directory(path(relative)).value_or(std::vector<std::string>{});
    std::ranges::sort(names);
    return names;
}

std::vector<int> Root::list_numbered(std::string_view relative, std::string_view prefix) const {
    std::vector<int> numbers;
    for (const std::string_view name : list(relative)) {
        if (!name.starts_with(prefix)) continue;
        if (const auto number = parse_integer<int>(name.substr(prefix.size()))) {
            numbers.push_back(*number);
        }
    }
    std::ranges::sort(numbers);
    return numbers;
}

}  // namespace numatop::os
