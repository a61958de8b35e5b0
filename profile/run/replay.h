#pragma once

#include <functional>

#include "profile/history/history.h"
#include "profile/recording/interval_log.h"
#include "profile/run/threaded_feed.h"

namespace numatop {

// The intervals of a file, in any order. They have no findings yet.
struct StoredIntervals {
    size_t count = 0;
    std::function<Result<Snapshot>(size_t)> read;
    std::function<void(const Focus&, Snapshot&)> add_details;  // may be empty
};

// The first of the intervals that lie in a period, and one past their last.
std::pair<size_t, size_t> intervals_within(const std::vector<Period>& intervals, Period period);

struct ReplayOptions {
    std::function<bool()> should_stop;
    const Wakeup* alarm = nullptr;  // raised when that may have changed
};

// Shows the past on a feed, an interval or the sum of several, wherever the screen asks to go.
// The feed's worker uses it.
class Replay {
public:
    Replay(ThreadedFeed& feed, ReplayOptions options) : feed_(feed), options_(std::move(options)) {}

    // Opens on the sum of them all, and obeys the screen until it is told to stop.
    Status browse(StoredIntervals intervals);
    // Each interval once, as fast as the screen takes them.
    Status play_through(const StoredIntervals& intervals);

    // In a live run: adds to the past, and gives the interval's findings their episodes.
    Status remember(Snapshot& interval);
    // Goes where the requests say. A refresh, or a step beyond the last interval, leaves the past.
    Status move_in_live_run(const ThreadedFeed::Requests& requests);
    Status browse_live_run();

    // What the feed shows. It has a position while that is the past.
    Feed::Update update;

private:
    std::optional<Feed::Position> target_of(const ThreadedFeed::Requests& requests) const;
    Feed::Position position_of(size_t first, size_t last) const;
    Status show(const Feed::Position& position);
    Result<Snapshot> sum(size_t first, size_t last,
                         const std::function<void(const Snapshot&)>& see);
    void publish(Snapshot snapshot);
    void publish_history();
    bool should_stop();
    void wait_for_request();

    ThreadedFeed& feed_;
    ReplayOptions options_;
    StoredIntervals intervals_;
    std::vector<Period> periods_;  // of intervals_
    IntervalLog live_past_{size_t{4} << 20};
    EpisodeTracker episodes_;
    History history_;
    std::shared_ptr<const Snapshot> whole_;  // the sum of a file, which takes long to make
    Focus focus_;
};

}  // namespace numatop
