#pragma once

#include <optional>

#include "common/base/ids.h"

namespace numatop::live {

// Keeps a hardware event of one CPU near a rate of samples, by fixed periods.
//
// The kernel's frequency mode would do that too. But it drops the count of a quiet phase, reports
// the next period on x86, takes IBS below its least period, and restarts the tick of isolated CPUs.
class PeriodTuner {
public:
    // Since the event was opened.
    struct Progress {
        double samples = 0, busy_seconds = 0;
        Time now{};
    };

    PeriodTuner() = default;
    explicit PeriodTuner(const Progress& start) : recent_(start), window_(start) {}

    // Whenever enough has been seen to judge: the factor for the period, which is often 1.
    std::optional<double> review(const Progress& progress, double hertz);

private:
    Progress recent_, window_;
    double patience_seconds_ = 0.25;  // of busy time, before a period is shortened
};

// A period that the hardware takes, near `wanted`. `usual` is the one that suits heavy work. Light
// work gets no far shorter one, or its next busy moment would bring a storm of interrupts.
uint64_t fit_period(double wanted, double usual, uint64_t step);

}  // namespace numatop::live
