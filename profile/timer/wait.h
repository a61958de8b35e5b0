#pragma once

#include "profile/snapshot/snapshot.h"
#include "profile/timer/cache/working_sets.h"

// The last steps from a timer sample to a figure of wait.
namespace numatop {

// From what the code says of an access (see RecoveredAccess) and what the cache model says of its
// data.
Wait judge_wait(Wait if_uncached, bool held_up, MemoryUse::Served served);

// A copy runs at the pace of its slower side, so its sample goes to the one that is not cached.
// Sides that are alike get half of the samples each.
bool first_side_is_slower(const MemoryUse& first, const MemoryUse& second);

// Beside a hardware source, the clock tells how long a thread waited in each function, and the
// sampled loads tell for what. This hands that time to those loads, by their latency.
void divide_wait_by_latency(const Code& code, Process& process);

}  // namespace numatop
