#include "common/os/cgroup_directory.h"

#include <algorithm>
#include <filesystem>

#include "common/base/text.h"
#include "common/os/mounts.h"

namespace numatop::os {
namespace {

bool is_cgroup(const std::string& directory) {
    return Root(directory).exists("cgroup.procs");
}

// `top` and every directory below it. One may vanish meanwhile, and the walk goes on.
std::vector<std::string> cgroups_from(const std::string& top) {
    std::vector<std::string> found{top};
    for (size_t next = 0; next < found.size(); ++next) {
        std::error_code error;
        for (std::filesystem::directory_iterator it(found[next], error), end; !error && it != end;
             it.increment(error)) {
            if (it->is_directory(error)) found.push_back(it->path());
        }
    }
    return found;
}

// Empty where the mount does not hold the path.
std::string directory_in(const Root& root, const CgroupMount& mount, std::string_view path) {
    const auto parts = split(path, "/"), top = split(mount.top, "/");
    const auto [rest_of_top, rest] = std::ranges::mismatch(top, parts);
    if (rest_of_top != top.end()) return {};
    return root.path(
        fmt::format("{}/{}", mount.directory.substr(1), fmt::join(rest, parts.end(), "/")));
}

Result<std::string> find_by_last_part(const Root& root, const std::vector<CgroupMount>& mounts,
                                      std::string_view name) {
    for (const CgroupMount& mount : mounts) {
        std::vector<std::string> found = cgroups_from(root.path(mount.directory.substr(1)));
        std::erase_if(found, [ending = fmt::format("/{}", name)](const std::string& directory) {
            return !directory.ends_with(ending);
        });
        if (found.size() == 1) return found[0];
        if (found.size() > 1) {
            return fail("several cgroups are named {}, such as {} and {}; give the whole path",
                        name, found[0], found[1]);
        }
    }
    return fail("there is no cgroup {}; /proc/PID/cgroup shows the path of a process's own", name);
}

}  // namespace

bool CgroupMount::has_option(std::string_view option) const {
    return std::ranges::count(split(options, ","), option) > 0;
}

std::vector<CgroupMount> read_cgroup_mounts(const Root& root) {
    std::vector<CgroupMount> mounts;
    for (const Mount& mount : read_mounts(root, "self")) {
        if (!mount.type.starts_with("cgroup")) continue;
        mounts.push_back({mount.top, mount.directory, mount.type == "cgroup2", mount.options});
    }
    return mounts;
}

Result<std::string> find_cgroup_directory(const Root& root, std::string_view typed) {
    std::string_view path = trimmed(typed);
    if (is_cgroup(std::string(path)) && !path.empty()) return std::string(path);

    std::vector<CgroupMount> mounts = read_cgroup_mounts(root);
    if (mounts.empty()) return fail("cannot find cgroup {}: no cgroups are mounted", path);
    // The kernel can filter samples by these, in this order.
    std::ranges::stable_partition(mounts, &CgroupMount::unified);
    std::ranges::stable_partition(
        mounts, [](const CgroupMount& mount) { return mount.has_option("perf_event"); });

    if (const size_t colon = path.find(":/");
        colon != std::string_view::npos && parse_integer(path.substr(0, path.find(':')))) {
        const std::string_view prefix = path.substr(0, colon);
        const auto controllers = split(prefix.substr(prefix.find(':') + 1), ",");
        std::erase_if(mounts, [&](const CgroupMount& mount) {
            return controllers.empty() ? !mount.unified : !mount.has_option(controllers[0]);
        });
        path.remove_prefix(colon + 1);
    }

    // On v1 the same path may be in several hierarchies, and in use in only some.
    std::optional<std::string> unused;
    for (const CgroupMount& mount : mounts) {
        std::string directory = directory_in(root, mount, path);
        if (directory.empty() || !is_cgroup(directory)) continue;
        if (!processes_in_cgroup(directory).empty()) return directory;
        if (!unused) unused = std::move(directory);
    }
    if (unused) return *unused;
    while (path.ends_with('/')) path.remove_suffix(1);
    return find_by_last_part(root, mounts, path);
}

std::vector<std::string> overruled_cpusets_from(const std::string& directory) {
    std::vector<std::string> files;
    for (const std::string& cgroup : cgroups_from(directory)) {
        const auto nodes_in = [&](std::string_view file) {
            return parse_ranges(Root(cgroup).read_line(file).value_or(""))
                .value_or(std::vector<int>{});
        };
        const std::vector<int> asked = nodes_in("cpuset.mems");
        if (asked.empty() || std::ranges::includes(asked, nodes_in("cpuset.mems.effective")))
            continue;
        files.push_back(cgroup + "/cpuset.mems");
    }
    return files;
}

std::vector<ProcessId> processes_in_cgroup(const std::string& directory) {
    std::vector<ProcessId> pids;
    for (const std::string& cgroup : cgroups_from(directory)) {
        const std::string text = read_file(cgroup + "/cgroup.procs").value_or("");
        for (const std::string_view line : lines_of(text)) {
            // One in an outer pid namespace reads as 0.
            if (const auto pid = parse_integer<int32_t>(line); pid > 0)
                pids.push_back(ProcessId{*pid});
        }
    }
    return pids;
}

}  // namespace numatop::os
