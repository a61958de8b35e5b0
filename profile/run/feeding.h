#pragma once

#include <functional>

#include "profile/run/live_run.h"
#include "profile/run/threaded_feed.h"

// The work of a ThreadedFeed's thread.
namespace numatop {

Status feed_live(LiveRun& run, ThreadedFeed& feed);

// The intervals of a file, in any order.
struct StoredIntervals {
    size_t count = 0;
    std::function<Result<Snapshot>(size_t)> read;
    std::function<void(const Focus&, Snapshot&)> add_details;  // may be empty
};

struct ReplayOptions {
    bool plays_through = false;  // each interval once, then the end; else it waits for steps
    std::function<bool()> should_stop;
    const Wakeup* alarm = nullptr;  // raised when that may have changed
};

Status feed_stored(const StoredIntervals& intervals, const ReplayOptions& options,
                   ThreadedFeed& feed);

}  // namespace numatop
