#pragma once

#include "profile/engine/code_builder.h"
#include "profile/engine/tracked_process.h"

namespace numatop {

// The process as a snapshot shows it. Its activity is used up.
Process take_summary(TrackedProcess& tracked, CodeBuilder& code);

// Has the process's large regions shown in this interval, with their first touches, whether or
// not they are sampled.
void list_large_regions(TrackedProcess& tracked);

// The same for the shared memory in which it has placed pages.
void list_shared_regions(TrackedProcess& tracked);

// The largest regions of the process that `listed` lacks.
std::vector<Region> unlisted_regions(const TrackedProcess& tracked,
                                     const std::vector<Region>& listed);

}  // namespace numatop
