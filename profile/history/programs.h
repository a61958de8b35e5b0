#pragma once

#include "profile/snapshot/snapshot.h"

namespace numatop {

// Makes one row of the processes that share a name. Its key has a negative pid, the same in every
// snapshot. What cannot be summed, such as residency, is absent from it. Findings stay as they are.
Snapshot grouped_by_program(Snapshot snapshot);

}  // namespace numatop
