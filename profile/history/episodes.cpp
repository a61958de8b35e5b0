#include "profile/history/episodes.h"

#include "common/base/time_text.h"

namespace numatop {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostTracks = 512, kMostEpisodes = 100, kMostPassingFindings = 20;
// Less is a program starting up, or chance among many intervals.
constexpr Time kLeastHeld = 2500ms;

// Sorts and joins them. One interval with too few samples does not end an episode.
void join_periods(std::vector<Period>& periods, Time bridged) {
    std::ranges::sort(periods, {}, &Period::start);
    for (;; bridged = 2 * bridged + 1s) {
        std::vector<Period> joined;
        for (const Period& period : periods) {
            if (joined.empty() || period.start - joined.back().end > bridged)
                joined.push_back(period);
            joined.back().end = std::max(joined.back().end, period.end);
        }
        periods = std::move(joined);
        if (periods.size() <= kMostEpisodes) return;
    }
}

void add_gain(Gain& sum, const Gain& more, double factor) {
    for (const auto part : {&Gain::value, &Gain::low, &Gain::high})
        sum.*part += more.*part * factor;
}

// These are `remote_memory` with its cause known, which it may be in one snapshot and not another.
bool explains_remote_memory(FindingKind kind) {
    using enum FindingKind;
    return kind == first_touch || kind == page_cache || kind == thread_migration;
}

// Threads and pages may have moved since, and the same command would then do harm.
void withdraw_command(Finding& finding) {
    if (finding.command.empty()) return;
    finding.command.clear();
    if (const size_t step = finding.advice.rfind("; for now, "); step != std::string::npos)
        finding.advice.replace(step, std::string::npos, ".");
    finding.advice += " It was over by the end of the run, so no command is given.";
}

}  // namespace

bool EpisodeTracker::Topic::is_same(const Topic& other) const {
    return kind == other.kind && is_whole_cgroup == other.is_whole_cgroup &&
           (is_whole_cgroup ? cgroup == other.cgroup : process == other.process);
}

bool EpisodeTracker::Topic::is_alike(const Topic& other) const {
    const auto is_refined_by = [](FindingKind one, FindingKind finer) {
        return one == FindingKind::remote_memory && explains_remote_memory(finer);
    };
    if (kind != other.kind && !is_refined_by(kind, other.kind) && !is_refined_by(other.kind, kind))
        return false;
    return is_whole_cgroup || other.is_whole_cgroup ? cgroup == other.cgroup
                                                    : process == other.process;
}

bool EpisodeTracker::Topic::covers(const Process& other, const Snapshot& snapshot) const {
    return is_whole_cgroup ? other.cgroup && snapshot.cgroups[*other.cgroup].path == cgroup
                           : process.value_or(other.key) == other.key;
}

double EpisodeTracker::Topic::cpu_seconds_in(const Snapshot& snapshot) const {
    double sum = 0;
    for (const Process& other : snapshot.processes) {
        if (covers(other, snapshot)) sum += other.cpu.total();
    }
    return sum;
}

Counts EpisodeTracker::Topic::counts_in(const Snapshot& snapshot) const {
    Counts sum;
    for (const Process& other : snapshot.processes) {
        if (covers(other, snapshot)) sum += other.counts;
    }
    return sum;
}

bool EpisodeTracker::Track::has_calmed() const {
    const std::optional<Share> then = while_held.remote_share(), now = since.remote_share();
    return then && now && now->value + now->error < then->value / 2;
}

EpisodeTracker::Topic EpisodeTracker::topic_of(const Finding& finding, const Snapshot& snapshot) {
    Topic topic{finding.kind, finding.process, {}, finding.cgroup.has_value()};
    const Process* process = finding.process ? snapshot.find(*finding.process) : nullptr;
    if (const auto cgroup = finding.cgroup || !process ? finding.cgroup : process->cgroup)
        topic.cgroup = snapshot.cgroups[*cgroup].path;
    return topic;
}

void EpisodeTracker::add(const Snapshot& interval) {
    if (interval.duration <= Time{}) return;
    const Period period = period_of(interval);
    run_ = {run_.value_or(period).start, period.end};
    for (Track& track : tracks_) track.since += track.topic.counts_in(interval);
    for (const Finding& finding : interval.findings) note(finding, interval, period);
}

void EpisodeTracker::add_window(const Snapshot& window, Period period) {
    for (const Finding& finding : window.findings) {
        const auto held_in_it = [&](const Track* track) {
            return track->periods.back().end > period.start + 1ms;
        };
        if (std::ranges::none_of(tracks_of(finding, window), held_in_it))
            note(finding, window, period);
    }
}

void EpisodeTracker::note(const Finding& finding, const Snapshot& snapshot, Period period) {
    const Topic topic = topic_of(finding, snapshot);
    auto track = std::ranges::find_if(
        tracks_, [&](const Track& known) { return known.topic.is_same(topic); });
    if (track == tracks_.end()) {
        if (tracks_.size() == kMostTracks) {
            // One that still goes on has not had its chance to add up.
            tracks_.erase(std::ranges::min_element(tracks_, {}, [&](const Track& known) {
                return std::pair(known.periods.back().end > period.start - kLeastHeld, known.cost);
            }));
        }
        track = tracks_.insert(tracks_.end(), {.topic = topic});
    }
    track->cost += finding.cost;
    if (finding.gain) add_gain(track->saved, *finding.gain, topic.cpu_seconds_in(snapshot));
    // An interval's costliest finding of a topic comes first, and stands for its others.
    if (!track->periods.empty() && track->periods.back().contains(period.middle())) return;
    track->held += period.length();
    track->while_held += topic.counts_in(snapshot);
    track->since = {};
    track->periods.push_back(period);
    join_periods(track->periods, std::min<Time>(period.length(), 5s) * 3 / 2);
    track->latest = finding;
    if (finding.cost < track->costliest.cost) return;
    track->costliest = finding;
    track->costliest_period = period;
}

std::vector<const EpisodeTracker::Track*> EpisodeTracker::tracks_of(
    const Finding& finding, const Snapshot& snapshot) const {
    const Topic topic = topic_of(finding, snapshot);
    std::vector<const Track*> alike;
    for (const Track& track : tracks_) {
        if (track.topic.is_alike(topic)) alike.push_back(&track);
    }
    return alike;
}

void EpisodeTracker::date(Snapshot& snapshot) const {
    for (Finding& finding : snapshot.findings) {
        finding.episodes.clear();
        for (const Track* track : tracks_of(finding, snapshot))
            std::ranges::copy(track->periods, std::back_inserter(finding.episodes));
        join_periods(finding.episodes, 100ms);
        // It took the samples of the whole run to show.
        if (finding.episodes.empty()) finding.episodes = {run_.value_or(period_of(snapshot))};
    }
}

bool EpisodeTracker::is_over(const Finding& finding, const Snapshot& sum) const {
    const std::vector<const Track*> tracks = tracks_of(finding, sum);
    if (tracks.empty() || !std::ranges::all_of(tracks, &Track::has_calmed)) return false;
    // What comes and goes is over only after a longer pause than it has made before.
    Time pause = kLeastHeld;
    const std::vector<Period>& episodes = finding.episodes;
    for (size_t index = 1; index < episodes.size(); ++index)
        pause = std::max(pause, (episodes[index].start - episodes[index - 1].end) * 3 / 2);
    return run_->end - episodes.back().end > pause;
}

Finding EpisodeTracker::passing_finding(const Track& track, const Snapshot& sum) const {
    // A run often ends in an interval that is too short to have a finding.
    const bool goes_on = run_->end - track.periods.back().end < kLeastHeld && !track.has_calmed();
    Finding finding = goes_on ? track.latest : track.costliest;
    finding.evidence.push_back(goes_on ? "These figures are of the run's end."
                                       : fmt::format("These figures are of its worst time, {}.",
                                                     format_period(track.costliest_period)));
    if (!goes_on) withdraw_command(finding);
    finding.holds_on_average = false;
    finding.cost = track.cost;
    if (const double cpu = track.topic.cpu_seconds_in(sum); finding.gain && cpu > 0) {
        // As for every finding, it is a share of the whole run.
        add_gain(finding.gain.emplace(), track.saved, 1 / cpu);
    }
    finding.cgroup.reset();
    if (finding.process && sum.find(*finding.process) == nullptr) finding.process.reset();
    const auto cgroup = std::ranges::find(sum.cgroups, track.topic.cgroup, &os::Cgroup::path);
    if (track.topic.is_whole_cgroup && cgroup != sum.cgroups.end())
        finding.cgroup = cgroup - sum.cgroups.begin();
    return finding;
}

void EpisodeTracker::complete(Snapshot& sum) const {
    date(sum);
    for (Finding& finding : sum.findings) {
        if (!finding.needs_restart && is_over(finding, sum)) withdraw_command(finding);
    }
    std::vector<const Track*> left;
    left.reserve(tracks_.size());
    for (const Track& track : tracks_) left.push_back(&track);
    const auto is_told_by = [](Topic topic) {
        return
            [topic = std::move(topic)](const Track* track) { return track->topic.is_alike(topic); };
    };
    for (const Finding& finding : sum.findings)
        std::erase_if(left, is_told_by(topic_of(finding, sum)));
    std::ranges::stable_sort(left, std::greater{}, &Track::cost);
    for (size_t raised = 0; !left.empty() && raised < kMostPassingFindings;) {
        Track whole = *left.front();
        const auto is_alike = is_told_by(whole.topic);
        std::vector<Period> episodes = whole.periods;
        for (const Track* track : std::span(left).subspan(1)) {
            if (!is_alike(track)) continue;
            std::ranges::copy(track->periods, std::back_inserter(episodes));
            whole.cost += track->cost;
            add_gain(whole.saved, track->saved, 1);
            whole.held += track->held;
        }
        std::erase_if(left, is_alike);
        join_periods(episodes, 100ms);
        // Alike tracks may have held at the same time.
        Time covered{};
        for (const Period& episode : episodes) covered += episode.length();
        if (std::min(covered, whole.held) < kLeastHeld) continue;
        sum.findings.push_back(passing_finding(whole, sum));
        sum.findings.back().episodes = std::move(episodes);
        ++raised;
    }
    std::ranges::stable_sort(sum.findings, std::greater{}, &Finding::cost);
}

std::vector<EpisodeTracker::Episode> EpisodeTracker::episodes() const {
    std::vector<Episode> all;
    for (const Track& track : tracks_) {
        for (const Period& period : track.periods) all.push_back({period, track.topic.process});
    }
    std::ranges::stable_sort(all, {}, [](const Episode& episode) {
        return std::pair(episode.period.start, episode.period.end);
    });
    return all;
}

}  // namespace numatop
