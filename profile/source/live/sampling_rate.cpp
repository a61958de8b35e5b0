#include "profile/source/live/sampling_rate.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace numatop::live {
namespace {

struct PrecisionRow {
    double highest_rate, highest_rate_in_guest, budget_factor;
};
// A guest's interrupt takes about 10 µs from the sampled work, which should slow by under 1%.
constexpr PrecisionRow kPrecisionRows[] = {{250, 250, 0.5}, {1000, 500, 1}, {4000, 4000, 4}};

constexpr double kLowestRate = 10;
constexpr double kBudgetUsed = 0.8;  // leaves room for the cost to vary

// Until it has been measured.
constexpr double kAssumedCost = 3e-6, kAssumedCostWithChains = 12e-6;
// No sample costs more: the rest went to work that a lower rate would not save.
constexpr double kHighestCost = 150e-6;
// A cost is believed once it has lasted this many windows, which loading symbols does not.
constexpr size_t kRememberedWindows = 5;

// In this time a COMMAND shows what it is like.
constexpr Time kEagerStart = std::chrono::milliseconds(300);
// CPU time in young memory fades over this many seconds.
constexpr double kPaceMemory = 2;
// A delay loses about half of the samples whose memory is younger than it. They may be this much
// of one core, or this share of all young memory. To slow down again, they must be fewer.
constexpr double kBearableCores = 0.015, kBearableShare = 0.03, kCalmFactor = 0.6;

// Whether so few periods come so close to a whole number of cycles that the phase hardly moves.
bool locks_on_round_cycle(double period_seconds) {
    for (const double cycle : {100e-6, 1e-3, 4e-3, 10e-3}) {
        for (int periods = 1; periods <= 12; ++periods) {
            const double cycles = periods * period_seconds / cycle;
            if (cycles > 0.5 && std::abs(cycles - std::round(cycles)) < 0.01) return true;
        }
    }
    return false;
}

}  // namespace

Time choose_timer_period(double hertz, std::minstd_rand& random) {
    std::uniform_real_distribution<double> spread(0.95 / hertz, 1.05 / hertz);
    double period = spread(random);
    for (int tries = 0; tries < 100 && locks_on_round_cycle(period); ++tries) {
        period = spread(random);
    }
    return Time(std::llround(period * 1e9));
}

RateGovernor::RateGovernor(Precision precision, size_t cpus, bool chains, bool virtualized)
    : highest_rate_(virtualized ? kPrecisionRows[raw(precision)].highest_rate_in_guest
                                : kPrecisionRows[raw(precision)].highest_rate),
      budget_factor_(kPrecisionRows[raw(precision)].budget_factor),
      busy_cpus_(static_cast<double>(cpus)) {
    expect_chains(chains);
}

void RateGovernor::expect_chains(bool chains) {
    sample_costs_ = {chains ? kAssumedCostWithChains : kAssumedCost};
    rate_ = affordable_rate();
}

void RateGovernor::observe(const Window& window) {
    const double samples = std::max(window.busy_cpu_seconds * rate_, 1.0);
    sample_costs_.push_back(std::min(window.own_cpu_seconds / samples, kHighestCost));
    if (sample_costs_.size() > kRememberedWindows) sample_costs_.pop_front();

    busy_cpus_ = window.busy_cpu_seconds / window.wall_seconds;

    // A change interrupts every CPU, so a small one is not worth it.
    const double wanted = affordable_rate();
    if (wanted == highest_rate_ || std::abs(wanted / rate_ - 1) > 0.15) rate_ = wanted;
}

double RateGovernor::affordable_rate() const {
    const double budget = kBudgetUsed * budget_factor_ * (0.05 + 0.001 * busy_cpus_);
    const double cost_per_hertz = std::max(busy_cpus_ * std::ranges::min(sample_costs_), 1e-12);
    return std::round(std::clamp(budget / cost_per_hertz, kLowestRate, highest_rate_));
}

Pace::Pace(bool starts_eager, Time now)
    : observed_at_(now), eager_until_(starts_eager ? now + kEagerStart : now) {}

std::optional<Time> Pace::delay() const {
    if (observed_at_ < eager_until_) return Time{};
    if (haste_ == YoungMemory::kAges.size()) return std::nullopt;
    return haste_ == 0 ? Time{} : YoungMemory::kAges[haste_ - 1];
}

void Pace::observe(const YoungMemory& young, Time now) {
    const double kept = std::exp(-seconds(now - std::exchange(observed_at_, now)) / kPaceMemory);
    const size_t before = std::exchange(haste_, recent_seconds_.size());
    for (size_t age = recent_seconds_.size(); age-- > 0;) {
        recent_seconds_[age] = recent_seconds_[age] * kept + young.seconds[age];
        const double bearable =
            std::max(kBearableCores * kPaceMemory, kBearableShare * recent_seconds_.back());
        if (recent_seconds_[age] > bearable * (age >= before ? kCalmFactor : 1)) haste_ = age;
    }
}

}  // namespace numatop::live
