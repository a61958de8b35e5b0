#pragma once

#include "common/base/stable_queue.h"
#include "profile/engine/access.h"

namespace numatop {

// Pages are missed mostly in short-lived memory, which may lie elsewhere than the rest. So that
// shares stay true, a sample whose page was gone gives its weight to the sample nearest to it in
// memory that the same thread took at the same instruction. It stays unknown itself.
void reweigh_for_missed_pages(StableQueue<Access>& accesses, size_t count);

}  // namespace numatop
