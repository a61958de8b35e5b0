#pragma once

#include <vector>

#include "profile/snapshot/snapshot.h"

namespace numatop {

// What is wrong and what to try, costliest first.
std::vector<Finding> find_problems(const Snapshot& snapshot);

}  // namespace numatop
