#include "profile/source/live/period_tuner.h"

#include <algorithm>

namespace numatop::live {

std::optional<double> PeriodTuner::review(const Progress& progress, double hertz) {
    constexpr double kTolerated = 1.5, kChanceSamples = 32;
    constexpr double kRecentSeconds = 0.25, kMostPatience = 4;

    const double elapsed =
        std::max(seconds(progress.now - recent_.now), progress.busy_seconds - recent_.busy_seconds);
    const double lately = progress.samples - recent_.samples;
    if (lately > kTolerated * hertz * elapsed + kChanceSamples) {
        // Work whose phases alternate should not flood us each time.
        patience_seconds_ = std::min(2 * patience_seconds_, kMostPatience);
        recent_ = window_ = progress;
        return lately / std::max(hertz * elapsed, 1.0);
    }
    if (elapsed >= kRecentSeconds) recent_ = progress;

    // An idle CPU says nothing of the work that will come.
    const double busy = progress.busy_seconds - window_.busy_seconds;
    if (busy < patience_seconds_) return std::nullopt;
    const double factor = (progress.samples - window_.samples + 1) / (hertz * busy);
    window_ = progress;
    return factor < 1 / kTolerated ? factor : 1;
}

uint64_t fit_period(double wanted, double usual, uint64_t step) {
    constexpr double kShortestShare = 1.0 / 8;
    constexpr double kLeastForIbs = 0x90, kMostForPower = 1 << 30;
    const double period =
        std::clamp(std::max(wanted, usual * kShortestShare), kLeastForIbs, kMostForPower);
    // Odd, so that it does not keep meeting the same load of an unrolled loop.
    return (static_cast<uint64_t>(period) / step | 1) * step;
}

}  // namespace numatop::live
