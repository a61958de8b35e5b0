#include "profile/diff/diff.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "common/base/path_name.h"
#include "profile/snapshot/enum_names.h"
#include "profile/snapshot/fields.h"
#include "profile/snapshot/objects.h"

namespace numatop {
namespace {

using RowsByName = std::map<std::pair<std::string, std::string>, DiffRow>;  // and by detail

struct ProcessRows {
    ProcessDiff diff;
    RowsByName functions, regions, objects, fields;
    std::vector<const Process*> before, after;
};

// The name of a stack holds the id of its thread.
std::string lasting_name(const Region& region) {
    if (region.kind == RegionKind::stack) return "[stack]";
    return region.name;
}

void add_run(const Snapshot& run, Counts DiffRow::* side,
             std::vector<const Process*> ProcessRows::* members,
             std::map<std::string, ProcessRows>& processes) {
    for (const Process& process : run.processes) {
        if (process.counts.samples == 0) continue;
        ProcessRows& rows = processes[process.comm];
        rows.diff.*side += process.counts;
        (rows.*members).push_back(&process);
        for (const auto& [id, counts] : by_function(run.code, process)) {
            if (counts.samples == 0) continue;
            const std::string file(base_name(run.code[run.code[id].module].path));
            rows.functions[{run.code[id].name, file}].*side += counts;
        }
        for (const auto& [id, counts] : by_field(run.code, process)) {
            const DataField& field = run.code[id];
            rows.fields[{run.code[field.type].name, field.path}].*side += counts;
        }
        for (const auto& [index, counts] : by_data(process))
            rows.objects[{lasting_name(data_at(process, index)), {}}].*side += counts;
        for (const auto& [index, counts] : by_region(process)) {
            if (index != kNoRegion)
                rows.regions[{lasting_name(process[index]), {}}].*side += counts;
        }
    }
}

std::optional<Share> share_of_samples(const Counts& part, const Counts& whole) {
    if (whole.samples == 0) return std::nullopt;
    return share_of(static_cast<double>(part.samples), static_cast<double>(whole.samples));
}

bool has_enough_samples(const DiffRow& row) {
    return std::max(row.before.samples, row.after.samples) >= kFewestDiffSamples;
}

using Processes = std::vector<const Process*>;

template <typename Predicate>
Processes processes_where(const Snapshot& run, Predicate admits) {
    Processes found;
    for (const Process& process : run.processes) {
        if (admits(process)) found.push_back(&process);
    }
    return found;
}

Usage usage_of(const Snapshot& run, const Processes& processes) {
    Counts counts;
    double cpu_seconds = 0;
    for (const Process* process : processes) {
        counts += process->counts;
        cpu_seconds += process->cpu.total();
    }
    Usage usage{.wait = counts.wait_share()};
    if (!run.measurement.has_cpu_time || processes.empty()) return usage;
    usage.cpu_seconds = cpu_seconds;
    if (run.duration > Time{}) usage.cores = cpu_seconds / seconds(run.duration);
    return usage;
}

class Comparison {
public:
    Comparison(const Snapshot& before, const Snapshot& after) : before_(before), after_(after) {}

    void work_out_shares(DiffRow& row, const DiffRow& whole) const {
        row.remote = {before_.remote_share(row.before), after_.remote_share(row.after)};
        row.samples = {share_of_samples(row.before, whole.before),
                       share_of_samples(row.after, whole.after)};
    }

    std::vector<DiffRow> ranked_rows(RowsByName& named, const DiffRow& whole) const {
        std::vector<DiffRow> rows;
        rows.reserve(named.size());
        for (auto& [name, row] : named) {
            if (!has_enough_samples(row)) continue;
            std::tie(row.name, row.detail) = name;
            work_out_shares(rows.emplace_back(std::move(row)), whole);
        }
        rank(rows, whole);
        return rows;
    }

    template <typename Row>
    static void rank(std::vector<Row>& rows, const DiffRow& whole) {
        const auto part = [](double amount, double of) { return of > 0 ? amount / of : 0; };
        const bool has_wait = whole.before.timed_seconds > 0 && whole.after.timed_seconds > 0;
        const auto remote = has_wait ? &Counts::remote_wait_seconds : &Counts::remote_weight;
        const auto all = has_wait ? &Counts::timed_seconds : &Counts::weight;
        std::ranges::stable_sort(rows, std::greater(), [&](const DiffRow& row) {
            return std::pair(std::abs(part(row.after.*remote, whole.after.*all) -
                                      part(row.before.*remote, whole.before.*all)),
                             std::abs(part(row.after.samples, whole.after.samples) -
                                      part(row.before.samples, whole.before.samples)));
        });
    }

private:
    const Snapshot& before_;
    const Snapshot& after_;
};

// What a finding is about, by names that survive a restart. Both are empty for the machine.
struct Subject {
    std::string_view comm, cgroup;
};

Subject subject_of(const Finding& finding, const Snapshot& run) {
    Subject subject;
    if (const Process* process = finding.process ? run.find(*finding.process) : nullptr) {
        subject.comm = process->comm;
    }
    if (finding.cgroup) subject.cgroup = run.cgroups[*finding.cgroup].name;
    return subject;
}

// A cgroup's finding names its costliest process, which may be another in the next run.
const Finding* find_in(const Snapshot& run, FindingKind kind, const Subject& subject) {
    const auto it = std::ranges::find_if(run.findings, [&](const Finding& other) {
        const auto [comm, cgroup] = subject_of(other, run);
        return other.kind == kind &&
               (comm == subject.comm || (!cgroup.empty() && cgroup == subject.cgroup));
    });
    return it == run.findings.end() ? nullptr : &*it;
}

Processes processes_of(const Snapshot& run, const Subject& subject) {
    if (!subject.cgroup.empty()) {
        Processes members = processes_where(run, [&](const Process& process) {
            return process.cgroup && run.cgroups[*process.cgroup].name == subject.cgroup;
        });
        // A program that is run again may be in another cgroup.
        if (!members.empty() || subject.comm.empty()) return members;
    }
    return processes_where(run, [&](const Process& process) {
        return subject.comm.empty() || process.comm == subject.comm;
    });
}

size_t count_allowed_cpus(const Processes& processes) {
    std::set<CpuId> allowed;
    for (const Process* process : processes)
        allowed.insert(process->allowed_cpus.begin(), process->allowed_cpus.end());
    return allowed.size();
}

// Whether the later run saw enough of the subject to have raised its finding again. Work that is
// partly in the kernel never has all its samples judged, so the earlier run sets the standard.
bool could_show_again(const Processes& earlier, const Processes& later, const Quality& quality) {
    constexpr uint64_t kAmpleSamples = 100;
    Counts before, after;
    for (const Process* process : earlier) before += process->counts;
    for (const Process* process : later) after += process->counts;
    const auto judged = [](const Counts& sum) { return sum.local + sum.remote + sum.cached; };
    return judged(after) >= std::clamp(judged(before) / 2, kFewestDiffSamples, kAmpleSamples) &&
           after.coverage().value_or(0) >= before.coverage().value_or(0) / 2 &&
           quality.lost <= quality.samples / 2;
}

// It uses clearly fewer cores than before, and nearly all of those that it now may. Threads that
// queue for one CPU keep it busy, while a cure for a steady load leaves some of it idle.
bool is_squeezed(const UsageChange& usage, const Processes& later) {
    constexpr double kNearlyAll = 0.85;
    if (!usage.before.cores || !usage.after.cores) return false;
    // Only the main thread's CPUs are known. More cores than those show that others have their own.
    const double cores = *usage.after.cores, cpus = count_allowed_cpus(later);
    return cores >= kNearlyAll * cpus && kNearlyAll * cores <= cpus &&
           std::max(cores, cpus) < kNearlyAll * *usage.before.cores;
}

FindingChange::State why_missing(const UsageChange& usage, const Processes& earlier,
                                 const Processes& later, const Quality& later_quality) {
    using enum FindingChange::State;
    if (is_squeezed(usage, later)) return squeezed;
    const bool may_be_squeezed = (!usage.before.cores || !usage.after.cores) &&
                                 count_allowed_cpus(later) < count_allowed_cpus(earlier);
    return may_be_squeezed || !could_show_again(earlier, later, later_quality) ? unjudged : gone;
}

std::vector<FindingChange> compare_findings(const Snapshot& before, const Snapshot& after) {
    using enum FindingChange::State;
    const auto usage_change = [&](const Subject& subject) {
        return UsageChange{usage_of(before, processes_of(before, subject)),
                           usage_of(after, processes_of(after, subject))};
    };
    std::vector<FindingChange> changes;
    for (const Finding& finding : before.findings) {
        const Subject subject = subject_of(finding, before);
        if (find_in(after, finding.kind, subject)) continue;
        const UsageChange usage = usage_change(subject);
        changes.push_back({why_missing(usage, processes_of(before, subject),
                                       processes_of(after, subject), after.quality),
                           finding, finding.gain, usage});
    }
    for (const Finding& finding : after.findings) {
        const Subject subject = subject_of(finding, after);
        const Finding* earlier = find_in(before, finding.kind, subject);
        changes.push_back({earlier ? remains : appeared, finding,
                           earlier ? earlier->gain : std::nullopt, usage_change(subject)});
    }
    return changes;
}

}  // namespace

std::optional<Share> ShareChange::change() const {
    if (!before || !after) return std::nullopt;
    return Share{after->value - before->value, std::hypot(before->error, after->error)};
}

bool ShareChange::exceeds_error() const {
    const std::optional<Share> difference = change();
    return difference && std::abs(difference->value) > difference->error;
}

Result<Diff> diff_snapshots(const Snapshot& before, const Snapshot& after) {
    if (before.measurement.basis != after.measurement.basis) {
        return fail(
            "the basis of the first is {} and that of the second {}; record both with the "
            "same --source",
            name_of(before.measurement.basis), name_of(after.measurement.basis));
    }
    std::map<std::string, ProcessRows> processes;
    add_run(before, &DiffRow::before, &ProcessRows::before, processes);
    add_run(after, &DiffRow::after, &ProcessRows::after, processes);
    Diff diff{.findings = compare_findings(before, after)};
    for (const auto& [name, rows] : processes) {
        diff.total.before += rows.diff.before;
        diff.total.after += rows.diff.after;
    }
    if (diff.total.before.samples == 0 || diff.total.after.samples == 0) {
        return fail("the {} has no samples", diff.total.before.samples == 0 ? "first" : "second");
    }
    const Comparison comparison(before, after);
    comparison.work_out_shares(diff.total, diff.total);
    diff.usage = {usage_of(before, processes_of(before, {})),
                  usage_of(after, processes_of(after, {}))};
    for (auto& [name, rows] : processes) {
        if (!has_enough_samples(rows.diff)) continue;
        ProcessDiff& process = diff.processes.emplace_back(std::move(rows.diff));
        process.name = name;
        for (const Process* member : rows.before) process.pids_before.push_back(member->key.pid);
        for (const Process* member : rows.after) process.pids_after.push_back(member->key.pid);
        process.usage = {usage_of(before, rows.before), usage_of(after, rows.after)};
        comparison.work_out_shares(process, diff.total);
        process.functions = comparison.ranked_rows(rows.functions, process);
        process.regions = comparison.ranked_rows(rows.regions, process);
        process.objects = comparison.ranked_rows(rows.objects, process);
        process.fields = comparison.ranked_rows(rows.fields, process);
        // A run without data addresses or DWARF did not measure these, which is not a share of 0.
        for (const auto side : {&DiffRow::before, &DiffRow::after}) {
            const auto is_sampled = [&](const DiffRow& row) { return (row.*side).samples > 0; };
            for (std::vector<DiffRow>* data :
                 {&process.regions, &process.objects, &process.fields}) {
                if ((process.*side).samples > 0 && std::ranges::none_of(*data, is_sampled))
                    data->clear();
            }
        }
    }
    Comparison::rank(diff.processes, diff.total);
    return diff;
}

}  // namespace numatop
