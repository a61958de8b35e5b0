#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>
#include <random>
#include <thread>

#include "common/base/wakeup.h"
#include "common/perf/loss_ledger.h"
#include "common/perf/ring.h"
#include "profile/source/live/event_spec.h"
#include "profile/source/live/record_batch.h"

namespace numatop::live {

// Drains every ring on a thread of its own, which waits for nothing but the rings.
//
// A child can be sampled on one CPU before its fork has been read from another. So a batch is
// sealed only after a pass over all the rings, and holds what happened before that pass began.
class RingReader {
public:
    struct Taken {
        std::vector<RecordBatch> batches;  // oldest first
        Time until{};
        bool lacks_records = false;  // of mappings or tasks
    };

    // Past half of `queue_bytes` stacks are cut short, and past all of it they are lost.
    // `ready` is raised for each batch. With `may_idle` they come less often.
    RingReader(size_t queue_bytes, const Wakeup& ready, bool may_idle = false);
    ~RingReader();

    Status add_ring(int fd, perf::Ring ring, Tracks tracks);
    void add_stream(uint64_t id, std::shared_ptr<Stream> stream);
    // These first read what the ring holds.
    void remove_streams(int ring_fd, std::span<const uint64_t> ids);
    void remove_ring(int fd);

    // Whether the ring has been found too full for a record since this was last asked.
    bool was_full(int ring_fd);
    // Takes losses that the ring's events have summed up, and yields those that no record has told.
    uint64_t enter_losses(int ring_fd, uint64_t count);

    // For events whose period cannot be changed: keeps a random share of their samples.
    void keep_share(double share) { kept_share_ = share; }

    // Until the next call, stacks are copied only up to these.
    void limit_stacks(StackLimits limits);

    // Batches come this soon, if not at their usual pace. With 0, after each sample of user code.
    void set_delay(std::optional<Time> delay);

    // Whether a thread has lost its events for mappings, as exec of a setuid program makes it.
    bool has_lost_a_thread() const { return has_lost_a_thread_; }

    void flush();
    Taken take();
    void give_back(std::vector<RecordBatch> batches);

private:
    struct Watched {
        perf::Ring ring;
        Tracks tracks{};
        perf::LossLedger losses;
        bool was_full = false;
    };

    void run();
    bool seal();  // whether there was a batch
    void drain(Watched& watched, Time until);
    void take_in(Bytes bytes, Time time, Watched& watched);
    void take_in_sample(Bytes bytes, Time time, const std::shared_ptr<Stream>& stream);
    void queue(Time time, QueuedRecord&& queued);

    const size_t queue_bytes_;
    const Wakeup& ready_;
    const Time usual_delay_;
    std::atomic<Time> delay_ = usual_delay_;
    std::atomic<bool> is_stopping_ = false, has_lost_a_thread_ = false;
    std::atomic<size_t> sealed_bytes_ = 0;
    std::atomic<double> kept_share_ = 1;

    std::mutex rings_mutex_;
    absl::flat_hash_map<int, Watched> rings_;
    absl::flat_hash_map<uint64_t, std::shared_ptr<Stream>> streams_;
    StackLimits stack_limits_;
    // When a thread last did each. A program cannot exit before it has mapped anything.
    struct Milestones {
        Time exec{}, mmap{}, exit{};
    };
    absl::flat_hash_map<ThreadId, Milestones> lately_;
    bool lacks_records_ = false;
    bool has_user_sample_ = false;  // in the batch being filled
    Time sealed_at_ = monotonic_now();
    RecordBatch filling_;
    uint64_t dropped_ = 0;
    std::vector<uint64_t> scratch_ = std::vector<uint64_t>(8 << 10);  // holds any record
    std::minstd_rand random_{std::random_device{}()};

    std::mutex queue_mutex_;  // taken second, and only to move batches
    Taken sealed_;
    std::vector<RecordBatch> spare_;

    UniqueFd epoll_;
    Wakeup changed_;  // the delay, or that the thread should stop
    std::thread thread_;
    Status started_;  // add_ring() tells a failure
};

}  // namespace numatop::live
