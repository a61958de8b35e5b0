#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "profile/snapshot/tally.h"

namespace numatop {

// Eight buckets to each doubling, so a bucket's latencies are within an eighth of each other.
constexpr uint8_t latency_bucket(uint32_t cycles) {
    if (cycles < 8) return static_cast<uint8_t>(cycles);
    const int shift = std::bit_width(cycles) - 4;
    return static_cast<uint8_t>(shift * 8 + (cycles >> shift));
}

class LatencyHistogram {
public:
    void add(const Tally& tally) {
        if (tally.key.latency_bucket == 0) return;
        buckets_[tally.key.latency_bucket] += tally.sums;
        samples_ += tally.sums.samples;
    }

    // In cycles: the mean of the bucket that holds the given share of samples, such as 0.99.
    std::optional<double> percentile(double share) const {
        uint64_t seen = 0;
        for (const TallySums& bucket : buckets_) {
            seen += bucket.samples;
            if (bucket.samples > 0 &&
                static_cast<double>(seen) >= share * static_cast<double>(samples_)) {
                return static_cast<double>(bucket.latency_cycles) /
                       static_cast<double>(bucket.samples);
            }
        }
        return std::nullopt;
    }

private:
    std::array<TallySums, 256> buckets_{};
    uint64_t samples_ = 0;
};

}  // namespace numatop
