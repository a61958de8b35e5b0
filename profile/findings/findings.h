#pragma once

#include <vector>

#include "profile/snapshot/snapshot.h"

namespace numatop {

// What is wrong and what to do, by the CPU time that it would save.
std::vector<Finding> find_problems(const Snapshot& snapshot);

// "about 18% (12 to 24) less CPU time"
std::string gain_phrase(const Gain& gain);
// What mending it would gain, or why that is unknown.
std::string gain_sentence(const Finding& finding);

// For a snapshot without findings: that all is well, or what could not be judged and why.
std::string why_no_findings(const Snapshot& snapshot);

}  // namespace numatop
