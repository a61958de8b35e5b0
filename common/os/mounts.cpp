#include "common/os/mounts.h"

#include <absl/strings/escaping.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "common/base/text.h"

namespace numatop::os {
namespace {

// mountinfo writes white space and backslashes in octal.
std::string unescaped_mount_path(std::string_view field) {
    std::string path;
    absl::CUnescape({field.data(), field.size()}, &path);
    return path;
}

}  // namespace

std::vector<Mount> read_mounts(const Root& root, std::string_view process) {
    std::vector<Mount> mounts;
    const std::string text = root.read(fmt::format("proc/{}/mountinfo", process)).value_or("");
    for (const std::string_view line : split(text, "\n")) {
        const auto fields = split(line, " ");
        if (fields.size() < 9 || !fields[4].starts_with('/')) continue;
        const auto dash = std::find(fields.begin() + 6, fields.end() - 1, "-");
        const auto device = split(fields[2], ":");
        if (dash == fields.end() - 1 || device.size() != 2) continue;
        mounts.push_back({.device = makedev(parse_integer<uint32_t>(device[0]).value_or(0),
                                            parse_integer<uint32_t>(device[1]).value_or(0)),
                          .top = unescaped_mount_path(fields[3]),
                          .directory = unescaped_mount_path(fields[4]),
                          .type = std::string(dash[1]),
                          .options = std::string(fields.back())});
    }
    return mounts;
}

}  // namespace numatop::os
