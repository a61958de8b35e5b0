#include "profile/run/feeding.h"

#include "profile/findings/findings.h"

namespace numatop {

Result<bool> feed_live(LiveRun& run, ThreadedFeed& feed, Replay& replay, bool remembers) {
    // A shorter interval holds too few samples to show.
    constexpr Time kShortestInterval = std::chrono::milliseconds(250);
    Feed::Update& update = replay.update;
    update.is_live = true;
    std::shared_ptr<const Snapshot> present;
    for (;;) {
        const bool is_over = TRY(run.advance(&feed.requested()));
        const ThreadedFeed::Requests requests = feed.take_requests();
        if (requests.stop) return false;
        if (requests.refresh) run.shorten_interval(kShortestInterval);
        const bool was_in_past = update.position.has_value();
        TRY(replay.move_in_live_run(requests));

        std::shared_ptr<Snapshot> snapshot;
        if (requests.focus) {
            if (present && !is_over) snapshot = std::make_shared<Snapshot>(*present);
            TRY(run.look_at(*requests.focus, snapshot.get()));
        }
        if (is_over) {
            snapshot = std::make_shared<Snapshot>(TRY(run.close_interval()));
            snapshot->findings = find_problems(*snapshot);
            if (remembers) TRY(replay.remember(*snapshot));
        }
        if (snapshot) present = snapshot;
        const bool is_back = was_in_past && !update.position;
        if (!update.position) {
            update.snapshot = present;
            if (is_over || is_back) ++update.sequence;
        }
        if (is_over && run.is_ending()) return true;
        if (snapshot || is_back) feed.publish(update);
    }
}

}  // namespace numatop
