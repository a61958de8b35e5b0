#pragma once

#include "profile/snapshot/machine.h"

namespace numatop {

// With its origin, which latency_ns() leaves out. Null where it is not known.
const NodeLatency* find_latency(const Machine& machine, NodeId from, NodeId to);

}  // namespace numatop
