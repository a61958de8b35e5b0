#include "profile/source/cache_monitor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/text.h"

namespace numatop {
namespace {

constexpr std::string_view kResctrl = "sys/fs/resctrl", kGroupPrefix = "numatop-";

std::vector<std::string> control_groups(const os::Root& root) {
    std::vector<std::string> groups{std::string(kResctrl)};
    for (const std::string& name : root.list(kResctrl)) {
        std::string group = fmt::format("{}/{}", kResctrl, name);
        if (root.exists(group + "/mon_groups")) groups.push_back(std::move(group));
    }
    return groups;
}

bool holds_any(const os::Root& root, const std::string& group,
               const std::vector<int>& sorted_tids) {
    const std::string tasks = root.read(group + "/tasks").value_or("");
    return std::ranges::any_of(lines_of(tasks), [&](std::string_view line) {
        return std::ranges::binary_search(sorted_tids, parse_integer<int>(line).value_or(0));
    });
}

// A group is locked while it is in use, which tells it from one that a killed numatop left.
UniqueFd lock_group(const std::string& path) {
    UniqueFd group(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (group && ::flock(group.get(), LOCK_EX | LOCK_NB) != 0) group.reset();
    return group;
}

// The control group of these threads. A task is in one monitoring group at a time, so one that
// another program watches is left alone.
Result<std::string> parent_group_for(const os::Root& root, const std::vector<int>& tids) {
    std::optional<std::string> parent;
    for (const std::string& control : control_groups(root)) {
        for (const std::string& name : root.list(control + "/mon_groups")) {
            const std::string group = fmt::format("{}/mon_groups/{}", control, name);
            if (name.starts_with(kGroupPrefix) && lock_group(root.path(group))) {
                ::rmdir(root.path(group).c_str());
            } else if (holds_any(root, group, tids)) {
                return fail("another program is monitoring it, in {}", root.path(group));
            }
        }
        if (!holds_any(root, control, tids)) continue;
        if (parent) return fail("its threads are in several resctrl groups; look at one thread");
        parent = control;
    }
    if (!parent) return fail("it is in no resctrl group, so it has probably ended");
    return *parent;
}

}  // namespace

CacheMonitor::CacheMonitor(os::Root root, ProcessKey process, std::optional<ThreadId> thread)
    : root_(std::move(root)), use_{process, thread} {
    if (const Status made = make_group(); !made) {
        remove_group();
        use_.problem = made.error().message;
    }
    read();
}

Status CacheMonitor::check(const os::Root& root) {
    if (root.exists(fmt::format("{}/info/L3_MON", kResctrl))) return {};
    if (!root.exists(kResctrl)) return fail("this CPU or kernel has no resctrl");
    if (root.exists(fmt::format("{}/info", kResctrl)))
        return fail("this CPU's resctrl does not monitor");
    return fail("resctrl is not mounted; run: mount -t resctrl resctrl /sys/fs/resctrl");
}

Status CacheMonitor::make_group() {
    TRY(check(root_));
    const std::vector<int> tids =
        use_.thread ? std::vector{raw(*use_.thread)}
                    : root_.list_numbered(fmt::format("proc/{}/task", raw(use_.process.pid)), "");
    const std::string group = fmt::format("{}/mon_groups/{}{}", TRY(parent_group_for(root_, tids)),
                                          kGroupPrefix, ::getpid());
    const std::string path = root_.path(group);
    if (::mkdir(path.c_str(), 0700) != 0) {
        if (errno == ENOSPC || errno == EBUSY) return fail("the CPU has no monitoring id to spare");
        return fail_errno("cannot make {}, which takes root", path);
    }
    group_ = group;
    lock_ = lock_group(path);

    // Threads made from now on inherit the group.
    const UniqueFd tasks(::open((path + "/tasks").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (!tasks) return fail_errno("cannot open {}/tasks", path);
    for (const int tid : tids) {
        const Status moved = write_all(tasks.get(), bytes_of(fmt::format("{}\n", tid)));
        if (!moved && moved.error().code != ESRCH) {
            return fail("cannot add thread {} to {}: {}", tid, path, moved.error().message);
        }
    }
    return {};
}

void CacheMonitor::remove_group() {
    if (!group_.empty()) ::rmdir(root_.path(std::exchange(group_, {})).c_str());
}

// EPYC has fewer counters than groups, and a cache that the group has not used says "Unavailable".
// After any other word there is no sum.
CacheMonitor::Counts CacheMonitor::read_caches(std::string_view event) const {
    Counts counts;
    for (const std::string& cache : root_.list(group_ + "/mon_data")) {
        if (!cache.starts_with("mon_L3_")) continue;
        const std::string text =
            root_.read_line(fmt::format("{}/mon_data/{}/{}", group_, cache, event)).value_or("");
        const auto count = parse_integer<uint64_t>(text);
        if (!count && text != "Unavailable") return {};
        counts[cache] = count;
    }
    return counts;
}

std::optional<uint64_t> CacheMonitor::growth_of(std::string_view event, Counts& last) const {
    // EPYC's counter restarts when a cache takes the group up again. Unmended kernels take that for
    // an overflow, and add about 2^50 bytes.
    constexpr uint64_t kFalseOverflow = uint64_t{1} << 48;
    const Counts counts = read_caches(event);
    if (counts.empty()) last.clear();  // or the next figure would be that of two intervals
    std::optional<uint64_t> sum;
    bool is_whole = true;
    for (const auto& [cache, now] : counts) {
        // The kernel's count starts at 0 with the group, and stands still while it is unavailable.
        const auto [before, is_new] = last.try_emplace(cache, 0);
        if (!now) continue;
        is_whole = is_whole && !is_new && now >= before->second;
        sum = sum.value_or(0) + *now - *std::exchange(before->second, now);
    }
    return is_whole && sum < kFalseOverflow ? sum : std::nullopt;
}

CacheUse CacheMonitor::read() {
    CacheUse use = use_;
    if (group_.empty()) return use;
    for (const auto& [cache, bytes] : read_caches("llc_occupancy")) {
        if (bytes) use.occupancy_bytes = use.occupancy_bytes.value_or(0) + *bytes;
    }
    use.total_bytes = growth_of("mbm_total_bytes", total_bytes_);
    use.local_bytes = growth_of("mbm_local_bytes", local_bytes_);
    return use;
}

}  // namespace numatop
