#pragma once

#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "common/perf/record_decoder.h"
#include "common/perf/ring.h"
#include "common/perf/tracepoint.h"
#include "profile/source/allocation.h"
#include "profile/source/record_source.h"

namespace numatop {

// Sees this machine's large allocations, with their stacks.
//
// The tracepoints of system calls slow all of them, in every process. So mmap and mremap are seen
// where the kernel looks for room, which costs no other call anything. brk has no such place, and
// is watched only on request.
//
// The rings are read once for each batch and wake nobody. A storm fills them, and from then on
// costs next to nothing.
class AllocationWatch {
public:
    static Result<std::unique_ptr<AllocationWatch>> open(const std::vector<CpuId>& cpus);

    Status watch_brk();
    void stop_watching_brk();

    // Delivers the source's next batch, with the allocations in their places among its records.
    Result<RecordSource::Progress> deliver(RecordSource& source, RecordSink& records,
                                           AllocationSink& allocations);

private:
    using Events = std::vector<std::unique_ptr<perf::OpenEvent>>;
    struct Waiting {
        Time time{};
        std::vector<uint64_t> record;
    };
    class Interleaver;

    Result<Events> open_events(const perf::Tracepoint& tracepoint);
    // Says whether a ring had been full.
    bool drain();
    void deliver_until(Time time, AllocationSink& sink);
    std::optional<Allocation> decode(Bytes record, const perf::Sample& sample) const;

    std::vector<CpuId> cpus_;
    perf::RecordLayout layout_;
    uint64_t search_id_ = 0;
    size_t address_offset_ = 0, length_offset_ = 0, brk_offset_ = 0;
    Events searches_, brks_;  // one for each CPU; the first own the rings
    std::vector<perf::Ring> rings_;
    std::vector<uint64_t> scratch_;
    std::deque<Waiting> waiting_;  // oldest first
    std::jthread closer_;
};

}  // namespace numatop
