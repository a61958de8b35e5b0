#include "profile/run/feeding.h"

#include <algorithm>

#include "common/base/wait.h"
#include "profile/findings/findings.h"

namespace numatop {

Status feed_live(LiveRun& run, ThreadedFeed& feed) {
    // A shorter interval holds too few samples to show.
    constexpr Time kShortestInterval = std::chrono::milliseconds(250);
    Feed::Update update;
    for (;;) {
        const bool is_over = TRY(run.advance(&feed.requested()));
        const ThreadedFeed::Requests requests = feed.take_requests();
        if (requests.stop) return {};
        if (requests.refresh) run.shorten_interval(kShortestInterval);

        std::shared_ptr<Snapshot> snapshot;
        if (requests.focus) {
            if (update.snapshot && !is_over)
                snapshot = std::make_shared<Snapshot>(*update.snapshot);
            TRY(run.look_at(*requests.focus, snapshot.get()));
        }
        if (is_over) {
            snapshot = std::make_shared<Snapshot>(TRY(run.close_interval()));
            snapshot->findings = find_problems(*snapshot);
            ++update.sequence;
            update.finished = run.is_ending();
        }
        if (!snapshot) continue;
        update.snapshot = std::move(snapshot);
        feed.publish(update);
        if (update.finished) return {};
    }
}

Status feed_stored(const StoredIntervals& intervals, const ReplayOptions& options,
                   ThreadedFeed& feed) {
    const auto last = static_cast<int64_t>(intervals.count) - 1;
    Feed::Update update;
    Focus focus;
    int64_t index = 0;
    for (;;) {
        const ThreadedFeed::Requests requests = feed.take_requests();
        if (requests.stop) return {};
        if (options.should_stop()) {
            update.finished = true;
            feed.publish(update);
            return {};
        }
        if (requests.focus) focus = *requests.focus;
        const int64_t steps = options.plays_through ? int64_t{requests.was_read} : requests.steps;
        const int64_t wanted = std::clamp<int64_t>(index + steps, 0, last);
        const bool moves = !update.snapshot || wanted != index;
        if (moves || (requests.focus && intervals.add_details)) {
            index = wanted;
            Snapshot snapshot = TRY(intervals.read(index));
            if (intervals.add_details) intervals.add_details(focus, snapshot);
            update.snapshot = std::make_shared<const Snapshot>(std::move(snapshot));
            update.sequence += moves ? 1 : 0;
            update.position = {static_cast<size_t>(index), intervals.count};
            update.finished = options.plays_through && index == last;
            feed.publish(update);
            if (update.finished) return {};
        }
        wait_for_any({&feed.requested(), options.alarm}, std::chrono::hours(1));
        feed.requested().take();
        if (options.alarm != nullptr) options.alarm->take();
    }
}

}  // namespace numatop
