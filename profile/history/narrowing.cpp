#include "profile/history/narrowing.h"

#include "common/base/path_name.h"
#include "common/base/text.h"
#include "profile/snapshot/merge_sum.h"

namespace numatop {
namespace {

bool has_id(const Process& process, ProcessId id) {
    return process.key.pid == id ||
           std::ranges::count(process.threads, ThreadId{raw(id)}, &Thread::tid) > 0;
}

// The kernel cuts a name short.
bool has_name(const Process& process, std::string_view name) {
    constexpr size_t kLongestComm = 15;
    return process.comm == name || process.comm == name.substr(0, kLongestComm) ||
           base_name(process.executable) == name || process.executable == name;
}

// The path may be typed with the place where cgroups are mounted, which a file does not know.
bool lies_in(const os::Cgroup& cgroup, std::string_view typed) {
    if (cgroup.name == typed) return true;
    constexpr std::string_view kMounts[] = {"/sys/fs/cgroup/unified/", "/sys/fs/cgroup/cpuset/",
                                            "/sys/fs/cgroup/", "/"};
    std::string path = "/";
    for (const std::string_view part : split(typed, "/")) (path += part) += "/";
    return std::ranges::any_of(kMounts, [&](std::string_view mount) {
        return path.starts_with(mount) &&
               (cgroup.path + "/").starts_with(path.substr(mount.size() - 1));
    });
}

}  // namespace

Result<Period> TimeChoice::within(Period run) const {
    constexpr Time kBeyond = std::chrono::hours(24);
    const std::optional<Time> start = from ? std::optional(TRY(resolve(*from, run))) : std::nullopt;
    const Period chosen{start.value_or(run.start - kBeyond),
                        to       ? TRY(resolve(*to, run, start))
                        : length ? start.value_or(run.start) + *length
                                 : run.end + kBeyond};
    // 23:50 to 00:10 crosses midnight, but 03:10 to 03:00 is a slip unless the file has that day.
    const bool is_swapped = to && to->kind == TimeMark::Kind::time_of_day && chosen.end > run.end &&
                            chosen.length() > kBeyond / 2 &&
                            format_clock(chosen.end) <= format_clock(chosen.start);
    if (from && to && (chosen.end <= chosen.start || is_swapped))
        return fail("--to {} is not later than --from {}", to->text, from->text);
    if (chosen.start < run.end && run.start < chosen.end) return chosen;
    return fail("it covers {}, which is outside the time asked for", format_period(run));
}

void ProcessChoice::apply(Snapshot& interval) const {
    if (is_all()) return;
    std::erase_if(interval.processes, [&](const Process& process) {
        const auto is_it = [&](ProcessId id) { return has_id(process, id); };
        const bool is_in_cgroup =
            cgroup.empty() ||
            (process.cgroup && lies_in(interval.cgroups[*process.cgroup], cgroup));
        return !is_in_cgroup || (!pids.empty() && std::ranges::none_of(pids, is_it)) ||
               (!comm.empty() && !has_name(process, comm));
    });
    interval.quality.samples = 0;
    for (const Process& process : interval.processes) {
        for (const Tally& tally : process.tallies) interval.quality.samples += tally.sums.samples;
    }
    // A sum leaves out the code and cgroups of the others, which a narrowed copy must not hold.
    SnapshotSum rest;
    rest.add(std::move(interval));
    interval = rest.take();
}

}  // namespace numatop
