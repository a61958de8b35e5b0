#include "profile/source/live/event_set.h"

#include <poll.h>

#include <cmath>

#include "common/base/log.h"
#include "profile/source/live/sampling_rate.h"

namespace numatop::live {
namespace {

// Changing a timer's period drops the part of it that had passed: half a sample in this many.
constexpr int kPeriodsBetweenChanges = 400;
constexpr Time kMultiplexingInterval = std::chrono::seconds(1);
constexpr Time kStormOver = std::chrono::milliseconds(100);
constexpr size_t kCpusLookedAt = 16;

// It holds the largest record, and is a whole page on any machine.
constexpr size_t kSmallestRing = 64 << 10;

// The reader is woken while three quarters of a ring are free, or this much.
constexpr size_t kAmpleRoom = 4 << 20;

bool is_hung_up(const perf::OpenEvent& event) {
    pollfd entry{.fd = event.fd(), .events = 0};
    return ::poll(&entry, 1, 0) > 0 && (entry.revents & POLLHUP) != 0;
}

double take_faults(Stream& stream) {
    if (stream.role != SampleRole::page_fault) return 0;
    return static_cast<double>(stream.events.exchange(0)) * stream.multiplexing;
}

}  // namespace

Result<std::unique_ptr<EventSet>> EventSet::open(perf::Kernel& kernel, RingReader& reader,
                                                 Setup setup, const std::vector<CpuId>& cpus) {
    for (;; setup.ring_bytes /= 2) {
        std::unique_ptr<EventSet> set(new EventSet(kernel, reader, setup));
        Status added;
        for (size_t i = 0; i < cpus.size() && added; ++i) {
            added = set->add_cpu(cpus[i]);
            if (!added && added.error().code == ENODEV) added = {};  // it has just gone offline
        }
        if (added && setup.may_burst && setup.permission.whole_cpus) {
            set->bursts_.emplace(std::bind_front(&EventSet::switch_fault_events, set.get()),
                                 cpus.size());
        }
        if (added) return set;
        if (added.error().code != ENOMEM || setup.ring_bytes <= kSmallestRing) {
            return Failure(added.error());
        }
    }
}

EventSet::~EventSet() {
    bursts_.reset();
    while (!channels_.empty()) remove_cpu(channels_.begin()->first);
}

// The ring belongs to an event of its own, so that it outlasts any thread and any change of events.
Status EventSet::add_cpu(CpuId cpu, const absl::flat_hash_set<ThreadId>& threads) {
    const std::lock_guard lock(mutex_);
    perf_event_attr attr = software_attr(PERF_COUNT_SW_DUMMY, setup_.permission);
    attr.disabled = 0;
    attr.watermark = 1;
    attr.wakeup_watermark = setup_.ring_bytes - std::min(setup_.ring_bytes / 4 * 3, kAmpleRoom);
    auto owner = TRY(kernel_.open(attr, setup_.permission.own_target(cpu), nullptr));
    const auto mapping = owner->map_ring(setup_.ring_bytes);
    if (!mapping) {
        return Failure(Error{mapping.error().message +
                                 "; raise the limit on locked memory (ulimit -l) or "
                                 "kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK",
                             ENOMEM});
    }
    TRY(reader_.add_ring(owner->fd(), perf::Ring(*mapping), setup_.tracks));
    Channel& channel = channels_[cpu] = {.ring_owner = std::move(owner)};
    Status opened;
    if (setup_.permission.whole_cpus) {
        opened = open_events(cpu, channel, ThreadId{-1});
    } else {
        for (const ThreadId thread : threads) {
            Status added = open_events(cpu, channel, thread);
            if (!added && added.error().code == EMFILE) opened = std::move(added);
        }
    }
    if (!opened) remove_cpu(cpu);
    return opened;
}

void EventSet::remove_cpu(CpuId cpu) {
    const std::lock_guard lock(mutex_);
    const auto it = channels_.find(cpu);
    if (it == channels_.end()) return;
    close_if(it->second, [](const Opened&) { return true; });
    reader_.remove_ring(it->second.ring_owner->fd());
    channels_.erase(it);
}

Status EventSet::add_thread(ThreadId thread) {
    for (auto& [cpu, channel] : channels_) {
        Status opened = open_events(cpu, channel, thread);
        if (opened) continue;
        for (auto& entry : channels_) {
            if (entry.second.events.empty() || entry.second.events.back().thread != thread) break;
            close_if(entry.second, [&](const Opened& event) { return event.thread == thread; });
        }
        return opened;
    }
    return {};
}

void EventSet::close_ended() {
    for (auto& [cpu, channel] : channels_) {
        close_if(channel, [](const Opened& opened) { return is_hung_up(*opened.event); });
    }
}

Status EventSet::open_events(CpuId cpu, Channel& channel, ThreadId thread) {
    const size_t first = channel.events.size();
    for (const EventSpec& spec : setup_.specs) {
        if (spec.runs_on(cpu) && (spec.role != SampleRole::page_fault || fault_weight_ > 0))
            channel.events.push_back(TRY(open_event(spec, cpu, channel, thread)));
    }
    const std::span added = std::span(channel.events).subspan(first);
    const auto clock =
        std::ranges::find_if(added, [](const Opened& opened) { return opened.spec->is_timer(); });
    if (!setup_.permission.whole_cpus && clock != added.end()) {
        for (Opened& opened : added) opened.thread_clock = clock->event;
    }
    return {};
}

Result<EventSet::Opened> EventSet::open_event(const EventSpec& spec, CpuId cpu,
                                              const Channel& channel, ThreadId thread) {
    const perf::Target target{cpu, thread, setup_.cgroup_fd};
    const auto open = [&](perf_event_attr attr, const perf::OpenEvent* leader) {
        attr.inherit = setup_.permission.whole_cpus ? 0 : 1;
        attr.disabled = leader == nullptr ? 1 : 0;
        return kernel_.open(attr, target, leader);
    };
    perf_event_attr attr = spec.attr;
    attr.sample_period = next_period(spec);
    Opened opened{.spec = &spec, .thread = thread, .stream = std::make_shared<Stream>()};
    if (spec.group_leader) opened.leader = TRY(open(*spec.group_leader, nullptr));
    opened.event = TRY(open(attr, opened.leader.get()));
    // Descriptors are handed out lowest first, so this one tells how many are in use.
    if (opened.event->fd() >= descriptor_budget_) {
        return Failure(Error{
            fmt::format("the events need more than {} open files", descriptor_budget_), EMFILE});
    }
    TRY(opened.event->write_to_ring_of(*channel.ring_owner));

    opened.id = TRY(opened.event->id());
    opened.stream->layout = perf::RecordLayout::of(attr);
    opened.stream->role = spec.role;
    opened.stream->first_period = opened.period = attr.sample_period;
    if (spec.role == SampleRole::page_fault) opened.stream->multiplexing = fault_weight_;
    opened.tuner = PeriodTuner({.busy_seconds = channel.busy_seconds, .now = monotonic_now()});
    opened.stream->period = opened.stream->earlier_period = Time(attr.sample_period);
    opened.stream->period_changed = monotonic_now();
    reader_.add_stream(opened.id, opened.stream);
    const Status enabled = (opened.leader ? opened.leader : opened.event)->enable();
    if (enabled) return opened;
    reader_.remove_streams(channel.ring_owner->fd(), {&opened.id, 1});
    return Failure(enabled.error());
}

void EventSet::close_if(Channel& channel, const std::function<bool(const Opened&)>& unwanted) {
    std::vector<uint64_t> ids;
    std::erase_if(channel.events, [&](const Opened& opened) {
        if (!unwanted(opened)) return false;
        ids.push_back(opened.id);
        return true;
    });
    if (!ids.empty()) reader_.remove_streams(channel.ring_owner->fd(), ids);
}

double EventSet::hertz_of(const EventSpec& spec) const {
    constexpr double kMostFaultsPerSecond = 1000;
    const double hertz = std::min(setup_.rate * spec.rate_factor, setup_.highest_frequency);
    return spec.role == SampleRole::page_fault ? std::min(hertz, kMostFaultsPerSecond) : hertz;
}

// Nanoseconds for a timer, hertz for an event that has a frequency, else events.
uint64_t EventSet::next_period(const EventSpec& spec) {
    const double hertz = hertz_of(spec);
    if (spec.is_timer()) return choose_timer_period(hertz, random_).count();
    if (spec.attr.freq != 0) return static_cast<uint64_t>(std::ceil(hertz));
    const double usual = spec.usual_per_second / hertz;
    return usual > 0 ? fit_period(usual, usual, spec.period_step) : spec.attr.sample_period;
}

// Each call to the kernel here interrupts the event's CPU, so quiet events are left alone.
void EventSet::tend(double rate, Time delivered) {
    const std::lock_guard lock(mutex_);
    const Time now = monotonic_now();
    const bool adjustable = setup_.permission.whole_cpus;
    if (adjustable && rate != setup_.rate) {
        setup_.rate = rate;
        rate_changed_ = now;
    }
    const bool watches_faults = adjustable && !is_in_bursts();
    double most_faults = 0;
    for (auto& [cpu, channel] : channels_) {
        for (Opened& opened : channel.events) {
            measure_multiplexing(opened, now);
            if (watches_faults) most_faults = std::max(most_faults, take_faults(*opened.stream));
            if (!adjustable || !opened.spec->is_timer()) continue;
            channel.busy_seconds += static_cast<double>(opened.stream->samples.exchange(0)) *
                                    seconds(opened.stream->period);
            retune_timer(opened, now, delivered);
        }
        for (Opened& opened : channel.events) {
            if (adjustable && opened.spec->usual_per_second > 0)
                retune_hardware(opened, channel.busy_seconds, now);
        }
        if (watches_faults) renew_fault_event(cpu, channel, now);
    }
    if (watches_faults && bursts_) bursts_->observe(most_faults);
}

void EventSet::measure_multiplexing(Opened& opened, Time now) {
    Stream& stream = *opened.stream;
    if (opened.spec->attr.type == PERF_TYPE_SOFTWARE ||
        stream.latest_sample.load() <= opened.read_at ||
        now - opened.read_at < kMultiplexingInterval) {
        return;
    }
    opened.read_at = now;
    auto reading = opened.event->read();
    if (!reading) return;
    // A thread's event counts as enabled while the thread, or an heir, runs on any CPU. Its clock
    // never waits for a counter, and so has the time that they spent on this one.
    if (opened.thread_clock) {
        const auto clock = opened.thread_clock->read();
        if (!clock) return;
        reading->enabled_ns = clock->running_ns;
    }
    if (const auto factor = reading->multiplexing_since(std::exchange(opened.reading, *reading))) {
        stream.multiplexing = std::max(*factor, 1.0);
    }
}

void EventSet::retune_hardware(Opened& opened, double busy_seconds, Time now) const {
    const EventSpec& spec = *opened.spec;
    Stream& stream = *opened.stream;
    const double hertz = hertz_of(spec);
    const auto factor =
        opened.tuner.review({static_cast<double>(stream.samples), busy_seconds, now}, hertz);
    if (!factor) return;
    // A new period drops what had been counted towards the old one. A counter's next sample gets
    // that, but for what an earlier, busier phase left. Accesses only make shares.
    const auto reading = spec.role == SampleRole::memory ? perf::Reading{} : opened.event->read();
    if (!reading) return;
    const uint64_t count = reading->count;
    const uint64_t lately = count - std::exchange(opened.count_at_review, count);
    const uint64_t period = fit_period(static_cast<double>(opened.period) * *factor,
                                       spec.usual_per_second / hertz, spec.period_step);
    if (period == opened.period || !opened.event->set_period(period)) return;
    const uint64_t counted = count - std::exchange(opened.count_at_change, count);
    stream.carried += std::min(lately, counted % std::exchange(opened.period, period));
    stream.period_changed = now;
}

void EventSet::retune_timer(Opened& opened, Time now, Time delivered) {
    Stream& stream = *opened.stream;
    const bool off_rate = std::abs(seconds(stream.period) * hertz_of(*opened.spec) - 1) > 0.06;
    const bool stale = now - stream.period_changed > kPeriodsBetweenChanges * stream.period &&
                       stream.latest_sample.load() > stream.period_changed;
    // Only one earlier period is remembered.
    if ((!off_rate && !stale) || stream.period_changed > delivered) return;
    const Time period(next_period(*opened.spec));
    if (!opened.event->set_period(period.count())) return;
    stream.earlier_period = std::exchange(stream.period, period);
    stream.period_changed = monotonic_now();
}

// After a storm the kernel keeps its long period. The next few faults would be missed, and then one
// would get the weight of the storm's last ones. A new event starts by sampling every fault.
void EventSet::renew_fault_event(CpuId cpu, Channel& channel, Time now) {
    const auto old = std::ranges::find_if(channel.events, [&](const Opened& opened) {
        if (opened.spec->attr.freq == 0) return false;
        const bool calm = now - opened.stream->latest_sample.load() > kStormOver;
        return opened.stream->period_changed < rate_changed_ ||
               (calm && opened.stream->latest_period > 1);
    });
    if (old == channel.events.end()) return;
    auto fresh = open_event(*old->spec, cpu, channel, old->thread);
    if (!fresh) return;
    const uint64_t id = old->id;
    *old = *std::move(fresh);
    reader_.remove_streams(channel.ring_owner->fd(), {&id, 1});
}

double EventSet::switch_fault_events(double weight) {
    const std::lock_guard lock(mutex_);
    fault_weight_ = weight;
    const auto spec = std::ranges::find(setup_.specs, SampleRole::page_fault, &EventSpec::role);
    double most_faults = 0;
    for (auto& [cpu, channel] : channels_) {
        std::shared_ptr<Stream> closed;
        close_if(channel, [&](const Opened& opened) {
            if (opened.spec == &*spec) closed = opened.stream;
            return opened.spec == &*spec;
        });
        if (closed) most_faults = std::max(most_faults, take_faults(*closed));
        if (weight == 0) continue;
        if (auto opened = open_event(*spec, cpu, channel, ThreadId{-1})) {
            channel.events.push_back(*std::move(opened));
        } else {
            log_problem("CPU {} lost its page fault event: {}", raw(cpu), opened.error().message);
        }
    }
    return most_faults;
}

uint64_t EventSet::take_untold_losses() {
    const std::lock_guard lock(mutex_);
    uint64_t untold = 0;
    for (auto& [cpu, channel] : channels_) {
        const int ring = channel.ring_owner->fd();
        if (!reader_.was_full(ring)) continue;
        for (Opened& opened : channel.events) {
            const auto reading = opened.event->read();
            if (!reading) continue;
            const uint64_t before = std::exchange(opened.lost, reading->lost);
            untold += reader_.enter_losses(ring, opened.lost - before);
        }
    }
    return untold;
}

std::vector<CpuId> EventSet::find_dead_cpus(const std::vector<CpuId>& isolated) {
    std::vector<CpuId> dead;
    for (size_t count = std::min(kCpusLookedAt, channels_.size()); count > 0; --count) {
        auto it = channels_.upper_bound(last_looked_at_);
        if (it == channels_.end()) it = channels_.begin();
        last_looked_at_ = it->first;
        if (std::ranges::binary_search(isolated, it->first)) continue;
        const auto reading = it->second.ring_owner->read();
        if (!reading || it->second.enabled_ns == reading->enabled_ns) dead.push_back(it->first);
        if (reading) it->second.enabled_ns = reading->enabled_ns;
    }
    return dead;
}

}  // namespace numatop::live
