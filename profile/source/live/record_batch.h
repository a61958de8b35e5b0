#pragma once

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "common/base/radix_sort.h"
#include "common/perf/record_decoder.h"
#include "profile/source/record_source.h"

namespace numatop::live {

// The samples of one open event.
struct Stream {
    perf::RecordLayout layout;
    SampleRole role = SampleRole::ignored;

    uint64_t first_period = 0;  // in events, for samples that state none

    // Written as the ring is drained.
    std::atomic<Time> latest_sample{};
    std::atomic<uint64_t> latest_period{};
    std::atomic<uint64_t> samples{}, events{};

    // The rest belongs to the thread that takes the batches. A timer's samples do not state their
    // period reliably, so it is tracked here.
    Time period{}, earlier_period{}, period_changed{};
    double multiplexing = 1;  // time enabled over time on a counter
    uint64_t carried = 0;     // counted before the period changed, and in no sample yet

    // Seconds for a timer, else events.
    double take_weight(const perf::Sample& sample) {
        const bool is_earlier = sample.time < period_changed;
        if (role == SampleRole::timer || role == SampleRole::clock)
            return seconds(is_earlier ? earlier_period : period);
        const uint64_t count =
            sample.period.value_or(first_period) + (is_earlier ? 0 : std::exchange(carried, 0));
        return static_cast<double>(count) * multiplexing;
    }
};

struct QueuedRecord {
    perf::Record record;
    std::shared_ptr<Stream> stream;  // of a sample
    double thinning = 1;             // the samples that this one was kept for
};

// Records copied out of the rings, with whatever their views point to.
class RecordBatch {
public:
    void add(Time time, QueuedRecord&& queued);
    // Keeps the memory.
    void clear();

    bool empty() const { return records_.empty(); }
    size_t bytes() const {
        return blocks_used_ * kBlockBytes + records_.size() * sizeof(QueuedRecord);
    }

    template <typename Use>
    void for_each_in_time_order(Use use) {
        radix_sort(order_, spare_order_, [](const Turn& turn) { return turn.time.count(); });
        for (const Turn& turn : order_) use(records_[turn.record]);
    }

private:
    static constexpr size_t kBlockBytes = 96 << 10;  // more than any record

    struct Turn {
        Time time{};
        size_t record = 0;
    };

    template <typename T>
    std::span<const T> keep(std::span<const T> items);

    std::vector<QueuedRecord> records_;
    std::vector<Turn> order_, spare_order_;
    std::vector<std::unique_ptr<std::byte[]>> blocks_;
    size_t blocks_used_ = 0;
    std::span<std::byte> room_;
};

}  // namespace numatop::live
