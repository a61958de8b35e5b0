#include "profile/diff/diff.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/base/path_name.h"
#include "profile/snapshot/enum_names.h"
#include "profile/snapshot/query.h"

namespace numatop {
namespace {

using RowsByName = std::map<std::pair<std::string, std::string>, DiffRow>;  // and by detail

struct ProcessRows {
    ProcessDiff diff;
    RowsByName functions, regions;
};

// The name of a stack holds the id of its thread.
std::string lasting_name(const Region& region) {
    if (region.kind == RegionKind::stack) return "[stack]";
    return region.name;
}

void add_run(const Snapshot& run, Counts DiffRow::* side,
             std::vector<ProcessId> ProcessDiff::* pids,
             std::map<std::string, ProcessRows>& processes) {
    for (const Process& process : run.processes) {
        if (process.counts.samples == 0) continue;
        ProcessRows& rows = processes[process.comm];
        rows.diff.*side += process.counts;
        (rows.diff.*pids).push_back(process.key.pid);
        for (const auto& [id, counts] : by_function(run.code, process)) {
            if (counts.samples == 0) continue;
            const std::string file(base_name(run.code[run.code[id].module].path));
            rows.functions[{run.code[id].name, file}].*side += counts;
        }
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
            std::tie(row.name, row.detail) = name;
            work_out_shares(rows.emplace_back(std::move(row)), whole);
        }
        rank(rows, whole);
        return rows;
    }

    template <typename Row>
    static void rank(std::vector<Row>& rows, const DiffRow& whole) {
        const auto part = [](double amount, double of) { return of > 0 ? amount / of : 0; };
        std::ranges::stable_sort(rows, std::greater(), [&](const DiffRow& row) {
            return std::pair(std::abs(part(row.after.remote_weight, whole.after.weight) -
                                      part(row.before.remote_weight, whole.before.weight)),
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
bool is_also_in(const Snapshot& other_run, const Finding& finding, const Snapshot& run) {
    const Subject subject = subject_of(finding, run);
    return std::ranges::any_of(other_run.findings, [&](const Finding& other) {
        if (other.kind != finding.kind) return false;
        const auto [comm, cgroup] = subject_of(other, other_run);
        return comm == subject.comm || (!cgroup.empty() && cgroup == subject.cgroup);
    });
}

std::vector<FindingChange> compare_findings(const Snapshot& before, const Snapshot& after) {
    using enum FindingChange::State;
    std::vector<FindingChange> changes;
    for (const Finding& finding : before.findings) {
        if (!is_also_in(after, finding, before)) changes.push_back({gone, finding});
    }
    for (const Finding& finding : after.findings) {
        changes.push_back({is_also_in(before, finding, after) ? remains : appeared, finding});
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
    add_run(before, &DiffRow::before, &ProcessDiff::pids_before, processes);
    add_run(after, &DiffRow::after, &ProcessDiff::pids_after, processes);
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
    for (auto& [name, rows] : processes) {
        ProcessDiff& process = diff.processes.emplace_back(std::move(rows.diff));
        process.name = name;
        comparison.work_out_shares(process, diff.total);
        process.functions = comparison.ranked_rows(rows.functions, process);
        process.regions = comparison.ranked_rows(rows.regions, process);
        // A run without data addresses did not measure regions, which is not a share of 0.
        for (const auto side : {&DiffRow::before, &DiffRow::after}) {
            const auto is_sampled = [&](const DiffRow& row) { return (row.*side).samples > 0; };
            if ((process.*side).samples > 0 && std::ranges::none_of(process.regions, is_sampled)) {
                process.regions.clear();
            }
        }
    }
    Comparison::rank(diff.processes, diff.total);
    return diff;
}

}  // namespace numatop
