#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/result.h"
#include "profile/snapshot/snapshot.h"

namespace numatop {

// One share in two runs. A side is absent where that run did not measure it.
struct ShareChange {
    std::optional<Share> before, after;

    // After minus before, with the error of a difference of independent figures.
    std::optional<Share> change() const;
    bool exceeds_error() const;
};

struct DiffRow {
    std::string name;
    std::string detail;  // a function's file, without its folder
    Counts before, after;
    ShareChange remote;   // of its local and remote weight
    ShareChange samples;  // of the samples of its process or, for a process, of the run
};

// What some processes took in one run. Each figure is absent where it was not measured.
struct Usage {
    std::optional<Estimate> wait;
    std::optional<double> cpu_seconds, cores;
};
struct UsageChange {
    Usage before, after;
};

// Process ids and addresses do not survive a restart, so rows are matched by name: all processes
// of one name are one row, and so are all its anonymous regions and all its threads' stacks.
struct ProcessDiff : DiffRow {
    std::vector<ProcessId> pids_before, pids_after;
    std::vector<DiffRow> functions, regions, objects;
    std::vector<DiffRow> fields;  // each named by its type, with the member as its detail
    UsageChange usage;
};

struct FindingChange {
    // A squeezed one is gone only because its subject now has fewer CPUs than it can use.
    // An unjudged one is missing from a run that could not have shown it, or could hide a squeeze.
    enum class State : uint8_t { gone, remains, appeared, squeezed, unjudged };
    State state;
    Finding finding;                // the later run's, if that has it
    std::optional<Gain> predicted;  // by the earlier run
    UsageChange usage;              // of its subject
};

// Lists are ranked by the change in remote wait or, without that, remote weight, as a share of each
// run's whole, and then by the change in their share of samples. A row needs kFewestDiffSamples in
// one run at least.
constexpr uint64_t kFewestDiffSamples = 20;
struct Diff {
    DiffRow total;
    UsageChange usage;
    std::vector<ProcessDiff> processes;
    std::vector<FindingChange> findings;
};

// It fails for runs whose figures cannot be compared.
Result<Diff> diff_snapshots(const Snapshot& before, const Snapshot& after);

}  // namespace numatop
