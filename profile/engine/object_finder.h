#pragma once

#include "profile/engine/chain_reader.h"
#include "profile/engine/process_probe.h"
#include "profile/engine/tracked_process.h"
#include "profile/source/allocation.h"

namespace numatop {

// Keeps the blocks of every process current, and charges samples to their objects.
class ObjectFinder {
public:
    ObjectFinder(ProcessProbe* probe, ChainReader& chains, sym::Architecture architecture)
        : probe_(probe), chains_(chains), architecture_(architecture) {}

    // The process's mappings must be known.
    void on_allocation(TrackedProcess& process, const perf::Sample& call,
                       const Allocation& allocation);
    void on_allocations_missed(Time until) { missed_until_ = until; }
    // Before the mappings take it in.
    void on_mmap(TrackedProcess& process, const perf::Mmap& mmap) const;

    // For an access to the private memory of `entry`, as it is sampled. `array` is as in
    // RecoveredAccess.
    void place(Access& access, const perf::Sample& sample, const MappingTracker::Entry& entry,
               VirtualAddress array = {});

    // The processes whose memory should be reviewed, as far as there is time.
    std::set<ProcessKey> take_due() { return std::exchange(due_, {}); }
    // Says whether it did. The review takes effect with catch_up().
    bool review(TrackedProcess& process);
    static void catch_up(TrackedProcess& process, Time time);

    bool has_seen_tcmalloc() const { return has_seen_tcmalloc_; }

private:
    ProcessProbe* probe_;
    ChainReader& chains_;
    sym::Architecture architecture_;
    std::set<ProcessKey> due_;
    Time missed_until_{};
    Time paid_until_{};  // reviews have used up their share of the time before this
    bool has_seen_tcmalloc_ = false;
};

// Call as an access is tallied. It gives an object to one that has none, from what has been learnt
// since its sample.
void settle_object(Access& access);

}  // namespace numatop
