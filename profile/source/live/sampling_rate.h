#pragma once

#include <deque>
#include <random>

#include "profile/source/live_source.h"

namespace numatop::live {

// A random period within 5% of 1 / `hertz` that is no simple ratio of a round time, so that
// periodic work is seen in all its phases even if the period can never be changed.
Time choose_timer_period(double hertz, std::minstd_rand& random);

// Finds the highest rate whose cost stays within 5% of one core plus 0.1% of each busy CPU.
class RateGovernor {
public:
    struct Window {
        double wall_seconds = 0;
        double own_cpu_seconds = 0;
        double busy_cpu_seconds = 0;  // of what is sampled
    };

    RateGovernor(Precision precision, size_t cpus, bool chains, bool virtualized = false);

    double rate() const { return rate_; }
    double highest_rate() const { return highest_rate_; }
    // Forgets the measured costs, which were those of the other kind of sample.
    void expect_chains(bool chains);
    void observe(const Window& window);

private:
    double affordable_rate() const;

    double highest_rate_, budget_factor_;
    std::deque<double> sample_costs_;  // seconds, in each of the latest windows
    double busy_cpus_;
    double rate_ = 0;
};

// Decides how long samples may wait: a page's node can be asked for only while the page is there,
// and a buffer or process may last only milliseconds. Memory is as likely to go within some time
// as it is to have come within it, so the ages of sampled memory tell what a delay would lose.
class Pace {
public:
    Pace(bool starts_eager, Time now);

    // 0 where each sample is worth a wake-up, and nothing where batches may take their usual time.
    std::optional<Time> delay() const;
    void observe(const YoungMemory& young, Time now);

private:
    std::array<double, YoungMemory::kAges.size()> recent_seconds_{};  // fading with time
    size_t haste_ = YoungMemory::kAges.size();  // the first age that has too many of them
    Time observed_at_, eager_until_;
};

}  // namespace numatop::live
