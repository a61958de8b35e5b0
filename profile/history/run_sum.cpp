#include "profile/history/run_sum.h"

#include "profile/findings/findings.h"

namespace numatop {

void RunSum::add(Snapshot interval) {
    constexpr size_t kIntervalsInWindow = 10;
    episodes_.add(interval);
    const Period period = period_of(interval);
    // A window has no gaps.
    if (period.start - window_period_.end > period.length()) close_window();
    if (!interval.has_remote()) {
        close_window();
        return whole_.add(std::move(interval));
    }
    window_period_ = {in_window_ == 0 ? period.start : window_period_.start, period.end};
    window_.add(std::move(interval));
    if (++in_window_ == kIntervalsInWindow) close_window();
}

void RunSum::close_window() {
    const size_t intervals = std::exchange(in_window_, 0);
    if (intervals == 0) return;
    Snapshot window = window_.take();
    if (intervals > 1) {
        window.findings = find_problems(window);
        episodes_.add_window(window, window_period_);
    }
    whole_.add(std::move(window));
}

Snapshot RunSum::take() {
    close_window();
    Snapshot sum = whole_.take();
    sum.findings = find_problems(sum);
    episodes_.complete(sum);
    return sum;
}

}  // namespace numatop
