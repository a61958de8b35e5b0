#include "profile/run/replay.h"

#include "common/base/pipeline.h"
#include "common/base/wait.h"
#include "profile/findings/findings.h"
#include "profile/history/run_sum.h"

namespace numatop {
namespace {

Result<Snapshot> read_with_findings(const StoredIntervals& intervals, size_t index) {
    Snapshot interval = TRY(intervals.read(index));
    interval.findings = find_problems(interval);
    return interval;
}

}  // namespace

std::pair<size_t, size_t> intervals_within(const std::vector<Period>& intervals, Period period) {
    const auto first = std::ranges::find_if_not(
        intervals, [&](Period interval) { return lies_before(interval, period); });
    const auto end = std::find_if(first, intervals.end(),
                                  [&](Period interval) { return lies_after(interval, period); });
    return {first - intervals.begin(), end - intervals.begin()};
}

bool Replay::should_stop() {
    return feed_.is_stopping() || options_.should_stop();
}

void Replay::wait_for_request() {
    wait_for_any({&feed_.requested(), options_.alarm}, std::chrono::hours(1));
    feed_.requested().take();
    if (options_.alarm != nullptr) options_.alarm->take();
}

Feed::Position Replay::position_of(size_t first, size_t last) const {
    return {first, last, periods_.size(), {periods_[first].start, periods_[last].end}};
}

std::optional<Feed::Position> Replay::target_of(const ThreadedFeed::Requests& requests) const {
    if (periods_.empty() || (!requests.period && requests.steps == 0)) return std::nullopt;
    const size_t latest = periods_.size() - 1;
    Feed::Position from = update.position.value_or(position_of(latest, latest));
    if (requests.period) {
        // In a gap, the interval that follows it.
        const auto [first, end] = intervals_within(periods_, *requests.period);
        from = position_of(std::min(first, latest), std::min(std::max(end, first + 1) - 1, latest));
    }
    if (requests.steps == 0) return from;
    // A step from a sum goes to the interval at one of its ends.
    const bool is_sum = from.first != from.last;
    const int64_t origin = !is_sum              ? static_cast<int64_t>(from.first)
                           : requests.steps > 0 ? static_cast<int64_t>(from.first) - 1
                                                : static_cast<int64_t>(from.last) + 1;
    const size_t index =
        std::clamp<int64_t>(origin + requests.steps, 0, static_cast<int64_t>(latest));
    return position_of(index, index);
}

Result<Snapshot> Replay::sum(size_t first, size_t last,
                             const std::function<void(const Snapshot&)>& see) {
    constexpr Time kProgressEvery = std::chrono::milliseconds(100);
    Pipeline<Result<Snapshot>> reads(3, [&, index = first](Result<Snapshot>& interval) mutable {
        interval = read_with_findings(intervals_, index);
        return ++index <= last;
    });
    RunSum run;
    Time next_progress = monotonic_now() + kProgressEvery;
    for (size_t index = first; index <= last && !should_stop(); ++index) {
        Snapshot interval = TRY(std::move(reads.next()));
        if (see) see(interval);
        run.add(std::move(interval));
        if (monotonic_now() < next_progress) continue;
        next_progress = monotonic_now() + kProgressEvery;
        update.progress =
            static_cast<double>(index - first) / static_cast<double>(last + 1 - first);
        feed_.publish(update);
    }
    update.progress.reset();
    Snapshot whole = run.take();
    if (see) episodes_ = run.episodes();
    return whole;
}

void Replay::publish(Snapshot snapshot) {
    if (intervals_.add_details) intervals_.add_details(focus_, snapshot);
    update.snapshot = std::make_shared<const Snapshot>(std::move(snapshot));
    feed_.publish(update);
}

void Replay::publish_history() {
    history_.episodes = episodes_.episodes();
    update.history = std::make_shared<const History>(history_);
}

Status Replay::show(const Feed::Position& position) {
    const bool is_all = position.first == 0 && position.last + 1 == position.count;
    Snapshot snapshot = whole_ && is_all ? *whole_
                        : position.first == position.last
                            ? TRY(read_with_findings(intervals_, position.first))
                            : TRY(sum(position.first, position.last, {}));
    if (should_stop()) return {};  // the sum may be partial
    if (position.first == position.last) episodes_.date(snapshot);
    update.position = position;
    ++update.sequence;
    publish(std::move(snapshot));
    return {};
}

Status Replay::browse(StoredIntervals intervals) {
    intervals_ = std::move(intervals);
    // A live run has both already, and finer than its intervals are by now.
    const bool has_history = !periods_.empty();
    const auto see = [&](const Snapshot& interval) {
        history_.add(interval);
        const Time so_far = history_.span().end;
        periods_.push_back(interval.duration > Time{} ? period_of(interval)
                                                      : Period{so_far, so_far});
    };
    whole_ = std::make_shared<const Snapshot>(TRY(
        sum(0, intervals_.count - 1, has_history ? std::function<void(const Snapshot&)>() : see)));
    if (!should_stop()) {
        for (Period& period : periods_) {
            if (period == Period{}) period.start = period.end = history_.span().start;
        }
        publish_history();
        TRY(show(position_of(0, intervals_.count - 1)));
    }
    for (; !should_stop(); wait_for_request()) {
        const ThreadedFeed::Requests requests = feed_.take_requests();
        if (requests.focus) focus_ = *requests.focus;
        if (const auto target = target_of(requests); target && target != update.position) {
            TRY(show(*target));
        } else if (requests.focus && intervals_.add_details) {
            publish(*update.snapshot);
        }
        if (should_stop()) break;
    }
    update.finished = true;
    feed_.publish(update);
    return {};
}

Status Replay::play_through(const StoredIntervals& intervals) {
    intervals_ = intervals;
    for (size_t index = 0; !should_stop(); wait_for_request()) {
        const ThreadedFeed::Requests requests = feed_.take_requests();
        if (requests.focus) focus_ = *requests.focus;
        if (!update.snapshot || requests.was_read) {
            Snapshot interval = TRY(read_with_findings(intervals_, index));
            update.position = {index, index, intervals_.count, period_of(interval)};
            ++update.sequence;
            update.finished = ++index == intervals_.count;
            publish(std::move(interval));
            if (update.finished) return {};
        } else if (requests.focus && intervals_.add_details) {
            publish(*update.snapshot);
        }
    }
    update.finished = true;
    feed_.publish(update);
    return {};
}

Status Replay::remember(Snapshot& interval) {
    TRY(live_past_.add(interval));
    intervals_ = {live_past_.size(), [this](size_t index) { return live_past_.read(index); }};
    periods_ = live_past_.periods();
    episodes_.add(interval);
    episodes_.date(interval);
    history_.add(interval);
    publish_history();
    if (update.position) {  // intervals before it may have been joined
        const Period shown = update.position->period;
        update.position = target_of({.period = shown});
        update.position->period = shown;
    }
    return {};
}

Status Replay::move_in_live_run(const ThreadedFeed::Requests& requests) {
    const auto target = target_of(requests);
    const bool reaches_present =
        target && !requests.period && target->first + 1 == target->count && requests.steps > 0;
    if (requests.refresh || reaches_present) {
        update.position.reset();
        return {};
    }
    return target ? show(*target) : Status{};
}

Status Replay::browse_live_run() {
    update.is_live = false;
    update.has_ended = true;
    return browse(intervals_);
}

}  // namespace numatop
