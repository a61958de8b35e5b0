#include "common/os/cgroup.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/os/cgroup_name.h"

namespace numatop::os {
namespace {

constexpr std::string_view kUnifiedHierarchy;  // it lists no controllers

bool has_listed(std::string_view list, std::string_view item) {
    return std::ranges::count(split(list, ","), item) > 0;
}

// Each line of /proc/PID/cgroup is NUMBER:CONTROLLERS:PATH.
std::optional<std::string_view> path_in_hierarchy(std::string_view membership,
                                                  std::string_view controller) {
    for (std::string_view line : split(membership, "\n")) {
        line.remove_prefix(line.find(':') + 1);
        const size_t colon = line.find(':');
        if (colon == std::string_view::npos) continue;
        const std::string_view controllers = line.substr(0, colon);
        if (controllers == controller || has_listed(controllers, controller)) {
            return line.substr(colon + 1);
        }
    }
    return std::nullopt;
}

// With v1 a process is in several cgroups. The first that sets it apart from others names it.
std::string_view telling_path(std::string_view membership) {
    constexpr std::string_view kByPreference[] = {"cpuset",     kUnifiedHierarchy, "name=systemd",
                                                  "perf_event", "memory",          "cpu"};
    for (const std::string_view controller : kByPreference) {
        const auto path = path_in_hierarchy(membership, controller);
        if (path && *path != "/") return *path;
    }
    return "/";
}

}  // namespace

CgroupReader::CgroupReader(Root root) : root_(std::move(root)) {
    for (const CgroupMount& mount : read_cgroup_mounts(root_)) {
        if (!mount.unified && !mount.has_option("cpuset")) continue;
        // A controller that is mounted as v1 is missing from v2. Later mounts are bind mounts.
        if (cpuset_mount_ && (mount.unified || !cpuset_mount_->unified)) continue;
        cpuset_mount_ = mount;
    }
}

Result<Cgroup> CgroupReader::read(ProcessId pid) {
    const auto [it, is_new] =
        by_membership_.try_emplace(TRY(root_.read(fmt::format("proc/{}/cgroup", raw(pid)))));
    if (is_new) it->second = describe(it->first);
    return it->second;
}

Cgroup CgroupReader::describe(std::string_view membership) const {
    const std::string_view path = telling_path(membership);
    Cgroup cgroup{.path = std::string(path), .name = readable_cgroup_name(root_, path)};
    if (!cpuset_mount_) return cgroup;
    const auto cpuset =
        path_in_hierarchy(membership, cpuset_mount_->unified ? kUnifiedHierarchy : "cpuset");
    if (cpuset) read_cpuset(*cpuset, *cpuset_mount_, cgroup);
    return cgroup;
}

void CgroupReader::read_cpuset(std::string_view path, const CgroupMount& mount,
                               Cgroup& cgroup) const {
    auto parts = split(path, "/");
    const auto top = split(mount.top, "/");
    if (std::ranges::mismatch(top, parts).in1 != top.end()) return;
    parts.erase(parts.begin(), parts.begin() + std::ssize(top));
    if (std::ranges::count(parts, "..") > 0) return;  // outside our cgroup namespace

    const bool prefixed = !mount.has_option("noprefix");  // its files are cpuset.cpus, not cpus
    std::string directory = mount.directory;
    const auto file_here = [&](std::string_view name) {
        return fmt::format("{}/{}{}", directory, prefixed ? "cpuset." : "", name);
    };
    const auto read_file_here = [&](std::string_view name) {
        return root_.read_line(file_here(name).substr(1));
    };
    if (!directory.starts_with('/')) return;
    // On v2 the files end where the controller is no longer enabled, and the last ones apply.
    for (size_t depth = 0; depth <= parts.size(); ++depth) {
        if (depth > 0) directory += fmt::format("/{}", parts[depth - 1]);
        const auto cpus = read_file_here(mount.unified ? "cpus.effective" : "effective_cpus");
        const auto nodes = read_file_here(mount.unified ? "mems.effective" : "effective_mems");
        if (!cpus || !nodes) return;
        cgroup.cpus = parse_id_list<CpuId>(*cpus).value_or(std::vector<CpuId>{});
        cgroup.memory_nodes = parse_id_list<NodeId>(*nodes).value_or(std::vector<NodeId>{});
        const auto set_here = parse_id_list<NodeId>(read_file_here("mems").value_or(""));
        if (depth == 0) {
            cgroup.cpuset_levels.push_back({"", cgroup.memory_nodes});
        } else if (set_here && !set_here->empty()) {
            cgroup.cpuset_levels.push_back({file_here("mems"), *set_here});
        }
    }
}

}  // namespace numatop::os
