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

// Decides when each sample is worth a wake-up: a page's node can be asked for only while the page
// is there, and a buffer or process may last only milliseconds.
class Pace {
public:
    Pace(bool starts_eager, Time now);

    bool is_eager() const { return is_eager_; }
    void observe(double fleeting_seconds, Time now);

private:
    bool is_eager_;
    double recent_seconds_;  // of fleeting samples, fading with time
    Time observed_at_;
};

}  // namespace numatop::live
