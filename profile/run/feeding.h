#pragma once

#include "profile/run/live_run.h"
#include "profile/run/replay.h"

namespace numatop {

// The work of a ThreadedFeed's thread in a live run. With `remembers`, the screen can go to the
// past. It returns before the end is published, and says whether the screen still listens.
Result<bool> feed_live(LiveRun& run, ThreadedFeed& feed, Replay& replay, bool remembers);

}  // namespace numatop
