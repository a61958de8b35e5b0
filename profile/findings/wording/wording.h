#pragma once

#include "profile/findings/plan/gain.h"

namespace numatop::findings {

struct Story {
    const Snapshot& snapshot;
    const Nodes& nodes;
    const Problem& problem;
    Plan plan;
    Prospect prospect;
};

Finding put_in_words(const Story& story);

// Sets the text and the evidence, and the advice where the kind has a lasting cure of its own.
void describe(const Story& story, const Misplacement& details, Finding& finding);
void describe(const Story& story, const ContendedLine& line, Finding& finding);

// Completes the advice from the plan, and sets the command.
void advise(const Story& story, Finding& finding);

}  // namespace numatop::findings
