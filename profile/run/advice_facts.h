#pragma once

#include "common/os/root.h"
#include "profile/snapshot/snapshot.h"

namespace numatop {

// Adds what only a remedy needs to know of the processes that a finding may name: a live thread,
// how many threads want a CPU, which of their files the cache can give up, and which cpusets are
// safe to widen.
void add_advice_facts(const os::Root& root, Snapshot& snapshot);

}  // namespace numatop
