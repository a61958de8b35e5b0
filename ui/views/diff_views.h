#pragma once

#include <string>
#include <vector>

#include "profile/diff/diff.h"
#include "ui/views/names.h"
#include "ui/views/table.h"

// Views of the difference between two runs, which must outlive them.
namespace numatop::ui {

std::string_view name_of(FindingChange::State state);

// "Remote share, by cpu-time: 80.0% to 2.0% (-78.0 +-2.1 points): fell."
std::string diff_headline(const Diff& diff, Basis basis);

// "wait 40% to 22%, CPU time 10.0 s to 8.1 s, cores used 1.00 to 0.81". Empty where none is known.
std::string usage_text(const UsageChange& usage);

// The predicted gain beside what changed, as sentences.
std::string outcome_text(const FindingChange& change);

// The processes, then the functions and the areas of each of the first `most_processes` that both
// runs sampled.
std::vector<Table> diff_tables(const Diff& diff, size_t most_processes);

// Those of both runs, each once. One that holds for a single run says which.
std::vector<std::string> pressing_caveats_of(const Snapshot& before, const Snapshot& after);

}  // namespace numatop::ui
