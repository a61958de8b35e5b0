#include "common/os/memory_maps.h"

#include <absl/strings/str_replace.h>
#include <sys/sysmacros.h>

#include "common/base/text.h"

namespace numatop::os {
namespace {

// Takes the text up to `separator` off the front of `line`.
std::string_view take_until(std::string_view& line, char separator) {
    const std::string_view piece = line.substr(0, line.find(separator));
    line.remove_prefix(std::min(piece.size() + 1, line.size()));
    return piece;
}

std::optional<MemoryMapping> parse_maps_line(std::string_view line) {
    const auto start = parse_hex(take_until(line, '-'));
    const auto end = parse_hex(take_until(line, ' '));
    const std::string_view modes = take_until(line, ' ');
    const auto offset = parse_hex(take_until(line, ' '));
    const auto device_major = parse_hex(take_until(line, ':'));
    const auto device_minor = parse_hex(take_until(line, ' '));
    const auto inode = parse_integer(take_until(line, ' '));
    if (!start || !end || modes.size() != 4 || !offset || !device_major || !device_minor ||
        !inode) {
        return std::nullopt;
    }
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    MemoryMapping mapping{.range = {VirtualAddress{*start}, VirtualAddress{*end}},
                          .offset = FileOffset{*offset},
                          .readable = modes[0] == 'r',
                          .writable = modes[1] == 'w',
                          .executable = modes[2] == 'x',
                          .shared = modes[3] == 's',
                          .device = makedev(*device_major, *device_minor),
                          .inode = *inode,
                          .path = std::string(line)};
    absl::StrReplaceAll({{"\\012", "\n"}}, &mapping.path);
    return mapping;
}

}  // namespace

std::vector<MemoryMapping> parse_memory_maps(std::string_view text) {
    std::vector<MemoryMapping> mappings;
    while (!text.empty()) {
        if (auto mapping = parse_maps_line(take_until(text, '\n'))) {
            mappings.push_back(*std::move(mapping));
        }
    }
    return mappings;
}

Result<std::vector<MemoryMapping>> read_memory_maps(const Root& root, ProcessId pid) {
    constexpr size_t kLimit = size_t{512} << 20;  // a few million mappings
    const std::string folder = fmt::format("proc/{}", raw(pid));
    std::string text = TRY(read_file(root.path(folder + "/maps"), kLimit));
    if (text.empty()) {
        for (const int thread : root.list_numbered(folder + "/task", "")) {
            const std::string path = root.path(fmt::format("{}/task/{}/maps", folder, thread));
            text = read_file(path, kLimit).value_or("");
            if (!text.empty()) break;
        }
    }
    return parse_memory_maps(text);
}

}  // namespace numatop::os
