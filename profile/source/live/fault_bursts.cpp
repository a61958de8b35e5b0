#include "profile/source/live/fault_bursts.h"

#include <algorithm>
#include <condition_variable>
#include <random>
#include <utility>

#include "common/base/log.h"
#include "common/os/scheduling.h"

namespace numatop::live {
namespace {

// A watched fault costs about 0.2 µs, so this many in a second cost a CPU 2%.
constexpr double kCalmFaultsPerSecond = 100'000;
// Beyond those. With it, about 200 MiB of small pages are watched without a gap.
constexpr double kAllowedFaults = 32'768;
constexpr double kBurstWeight = 8;
// Opening and closing interrupts each CPU, so a large machine has longer bursts and gaps.
constexpr Time kShortestBurst = std::chrono::milliseconds(5);
constexpr Time kBurstPerCpu = std::chrono::microseconds(250);

}  // namespace

FaultBursts::FaultBursts(Switch switch_events, size_t cpus)
    : switch_events_(std::move(switch_events)),
      burst_(std::max(kShortestBurst, kBurstPerCpu * static_cast<int64_t>(cpus))) {}

bool FaultBursts::is_storm(double faults) {
    const Time now = monotonic_now();
    const double calm = kCalmFaultsPerSecond * seconds(now - std::exchange(observed_at_, now));
    excess_faults_ = std::clamp(excess_faults_ + faults - calm, 0.0, kAllowedFaults);
    return is_running_ ? excess_faults_ > 0 : excess_faults_ >= kAllowedFaults;
}

void FaultBursts::observe(double faults) {
    if (!is_storm(faults)) return;
    is_running_ = true;
    try {
        thread_ = std::jthread([this](const std::stop_token& stop) {
            try {
                run(stop);
            } catch (const std::bad_alloc&) {
                log_problem("no memory to open the page fault events again");
            }
            is_running_ = false;
        });
    } catch (const std::system_error&) {
        is_running_ = false;  // the events stay open, which only costs more
    }
}

void FaultBursts::run(const std::stop_token& stop) {
    ::pthread_setname_np(::pthread_self(), "numatop-faults");
    os::ask_for_short_slices();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;
    const auto sleep_until = [&](Time time) {
        return !sleeper.wait_for(lock, stop, time - monotonic_now(),
                                 [&] { return stop.stop_requested(); });
    };
    std::minstd_rand random{std::random_device{}()};
    std::uniform_real_distribution<double> spread(0.75, 1.25);  // or periodic work could hide

    // A burst may end late, so the gap follows its true length.
    for (Time opened = monotonic_now() - burst_;;) {
        const Time closed = monotonic_now();
        if (!is_storm(switch_events_(0))) break;
        const double gap = (kBurstWeight - 1) * spread(random);
        if (!sleep_until(closed + std::chrono::duration_cast<Time>((closed - opened) * gap)))
            return;
        opened = monotonic_now();
        switch_events_(kBurstWeight);
        if (!sleep_until(opened + burst_)) return;
    }
    switch_events_(1);
}

}  // namespace numatop::live
