#include "profile/run/counter_check.h"

#include <cmath>

#include "profile/snapshot/withheld_figures.h"

namespace numatop {
namespace {

// The counters include prefetches, and sampling favours loads that do not overlap.
constexpr double kToleratedGap = 0.25;
constexpr uint64_t kFewestOfProcess = 30;
constexpr double kFewestDisagreeing = 100;
// IBS may sample each of the loads that wait for one line.
constexpr double kMostLoadsPerRead = 32;
constexpr uint64_t kFewestForTotal = 2000;

struct DramReads {
    TallySums all;
    double remote_weight = 0;

    void add(const TallySums& sums, bool is_remote) {
        all += sums;
        remote_weight += is_remote ? sums.weight : 0;
    }
    Share remote_share() const {
        const double samples = all.weight * all.weight / all.weight_squares;
        return share_of(samples * remote_weight / all.weight, samples);
    }
};

}  // namespace

void CounterCheck::add(const Process& process) {
    using Level = perf::MemoryLevel;
    DramReads sampled, counted;
    for (const auto& [key, sums] : process.tallies) {
        if (key.event == Event::local_dram || key.event == Event::remote_dram) {
            counted.add(sums, key.event == Event::remote_dram);
        } else if (key.event == Event::access && key.outcome != Outcome::remote_cpuless &&
                   (key.level == Level::local_dram || key.level == Level::remote_dram)) {
            sampled.add(sums, key.level == Level::remote_dram || is_remote(key.outcome));
        }
    }
    sampled_ += sampled.all;
    counted_ += counted.all.weight;
    const uint64_t samples = std::min(sampled.all.samples, counted.all.samples);
    if (samples < kFewestOfProcess) return;
    const Share left = sampled.remote_share(), right = counted.remote_share();
    // Work that is all local says nothing for a counter that never counts.
    if (std::max(left.value, right.value) < kToleratedGap) return;
    const bool agrees =
        std::abs(left.value - right.value) <= kToleratedGap + left.error + right.error;
    (agrees ? agreeing_ : disagreeing_) += static_cast<double>(samples);
}

void CounterCheck::annotate(Snapshot& snapshot) {
    Measurement& measurement = snapshot.measurement;
    if (!measurement.counts(Event::local_dram) || !measurement.counts(Event::remote_dram)) return;
    if (!verdict_ && measurement.has_latency) {
        for (const Process& process : snapshot.processes) add(process);
        if (disagreeing_ >= kFewestDisagreeing && disagreeing_ > agreeing_) {
            verdict_ = notice(NoticeKind::counters_disagree,
                              "their remote share is far from that of the sampled loads");
        } else if (sampled_.samples >= kFewestForTotal &&
                   counted_ * kMostLoadsPerRead < sampled_.weight) {
            verdict_ = notice(NoticeKind::counters_disagree,
                              "they count far fewer reads from DRAM than were sampled");
        }
    }
    if (verdict_) measurement.notices.push_back(*verdict_);
    withhold_doubted_counters(measurement);
}

}  // namespace numatop
