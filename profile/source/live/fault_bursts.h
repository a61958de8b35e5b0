#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "common/base/ids.h"

namespace numatop::live {

// While any page fault event exists, even a disabled one, the kernel charges every fault on the
// machine for it. So during a storm of faults, a thread of its own keeps the events closed but for
// short bursts, whose samples stand for the time between them too.
class FaultBursts {
public:
    // Closes the events and, unless `weight` is 0, opens others whose samples weigh so much more.
    // Yields the faults of the busiest CPU that have not been told yet.
    using Switch = std::function<double(double weight)>;

    FaultBursts(Switch switch_events, size_t cpus);

    // Takes the faults of the busiest CPU since the last call. Not to be called while it runs.
    void observe(double faults);
    bool is_running() const { return is_running_; }

private:
    // Whether the storm has used up its allowance, or has not yet given it back.
    bool is_storm(double faults);
    void run(const std::stop_token& stop);

    Switch switch_events_;
    Time burst_;
    double excess_faults_ = 0;
    Time observed_at_ = monotonic_now();
    std::atomic<bool> is_running_ = false;
    std::jthread thread_;
};

}  // namespace numatop::live
