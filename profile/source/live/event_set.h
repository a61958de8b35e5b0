#pragma once

#include <absl/container/flat_hash_set.h>

#include <map>
#include <mutex>
#include <random>

#include "profile/source/live/event_spec.h"
#include "profile/source/live/fault_bursts.h"
#include "profile/source/live/period_tuner.h"
#include "profile/source/live/ring_reader.h"

namespace numatop::live {

// Some events, open on many CPUs, with one ring for each CPU. Where whole CPUs may not be
// sampled, they are opened for each added thread, and its children inherit them.
class EventSet {
public:
    struct Setup {
        EventSpecs specs;
        Permission permission;
        int cgroup_fd = -1;
        size_t ring_bytes = 0;
        double rate = 0;
        double highest_frequency = 0;  // that the kernel accepts
        Tracks tracks = Tracks::nothing;
        bool may_burst = false;  // see FaultBursts
    };

    // The rings are made smaller if locked memory is short.
    static Result<std::unique_ptr<EventSet>> open(perf::Kernel& kernel, RingReader& reader,
                                                  Setup setup, const std::vector<CpuId>& cpus);
    ~EventSet();

    // `threads` are those that the other CPUs have, by inheritance too.
    Status add_cpu(CpuId cpu, const absl::flat_hash_set<ThreadId>& threads = {});
    void remove_cpu(CpuId cpu);
    bool has_cpu(CpuId cpu) const { return channels_.contains(cpu); }

    // On every CPU, or on none.
    Status add_thread(ThreadId thread);
    // Closes the events whose threads, and all their children, have ended.
    void close_ended();

    // Measures multiplexing and, on whole CPUs, varies the periods and follows `rate`. Samples up
    // to `delivered` have had their weights.
    void tend(double rate, Time delivered);
    bool is_in_bursts() const { return bursts_ && bursts_->is_running(); }

    // The kernel tells of an overflow only with the ring's next record, and a CPU that has gone
    // idle, or a thread that has ended, writes none. This yields the losses still untold.
    uint64_t take_untold_losses();

    // Looks at a few CPUs for one that has been offline, which ends its events for good. That
    // interrupts them, so the sorted `isolated` ones are passed over.
    std::vector<CpuId> find_dead_cpus(const std::vector<CpuId>& isolated);

private:
    struct Opened {
        const EventSpec* spec = nullptr;
        ThreadId thread{};
        std::shared_ptr<perf::OpenEvent> leader, event;
        std::shared_ptr<const perf::OpenEvent> thread_clock;  // the same thread's, on this CPU
        uint64_t id = 0;
        std::shared_ptr<Stream> stream;
        perf::Reading reading;
        Time read_at{};
        uint64_t lost = 0;  // when its ring was last full
        // Of a hardware event.
        PeriodTuner tuner;
        uint64_t period = 0, count_at_change = 0, count_at_review = 0;
    };
    struct Channel {
        std::unique_ptr<perf::OpenEvent> ring_owner;
        std::vector<Opened> events;
        std::optional<uint64_t> enabled_ns;  // when last looked at
        double busy_seconds = 0;             // as its timer tells
    };

    EventSet(perf::Kernel& kernel, RingReader& reader, Setup setup)
        : kernel_(kernel), reader_(reader), setup_(std::move(setup)) {}

    Status open_events(CpuId cpu, Channel& channel, ThreadId thread);
    Result<Opened> open_event(const EventSpec& spec, CpuId cpu, const Channel& channel,
                              ThreadId thread);
    void close_if(Channel& channel, const std::function<bool(const Opened&)>& unwanted);
    double hertz_of(const EventSpec& spec) const;
    uint64_t next_period(const EventSpec& spec);
    static void measure_multiplexing(Opened& opened, Time now);
    void retune_timer(Opened& opened, Time now, Time delivered);
    void retune_hardware(Opened& opened, double busy_seconds, Time now) const;
    void renew_fault_event(CpuId cpu, Channel& channel, Time now);
    // As FaultBursts::Switch.
    double switch_fault_events(double weight);

    perf::Kernel& kernel_;
    RingReader& reader_;
    Setup setup_;
    int descriptor_budget_ = descriptors_for_events();
    std::map<CpuId, Channel> channels_;
    CpuId last_looked_at_{-1};
    Time rate_changed_{};
    std::minstd_rand random_{std::random_device{}()};

    // Bursts come only on whole CPUs. Their thread changes the events of a channel, but no more.
    std::recursive_mutex mutex_;
    double fault_weight_ = 1;
    std::optional<FaultBursts> bursts_;
};

}  // namespace numatop::live
