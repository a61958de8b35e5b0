#pragma once

#include "profile/engine/access_queue.h"
#include "profile/engine/chain_reader.h"
#include "profile/engine/maps_reader.h"
#include "profile/engine/page_finder.h"
#include "profile/timer/address/address_recovery.h"

namespace numatop {

// Charges a sample to its thread, stack and region.
class Attribution {
public:
    struct Parts {
        ProcessProbe* probe;
        const NodeTable& nodes;
        ProcessTable& processes;
        ChainReader& chains;
        MapsReader& maps;
        PageFinder& pages;
        AccessQueue& accesses;
    };

    Attribution(Parts parts, sym::Architecture architecture)
        : parts_(parts), architecture_(architecture), recovery_(architecture) {}

    void add(TrackedProcess& process, const perf::Sample& sample, const SampleMeaning& meaning,
             bool whole_chain, Quality& quality);

    // The CPU time, since the last call, of samples whose data may be gone before a batch is read.
    double take_fleeting_seconds() { return std::exchange(fleeting_seconds_, 0); }

private:
    ThreadIndex charge_thread(TrackedProcess& process, const perf::Sample& sample,
                              const SampleMeaning& meaning, NodeId cpu_node);
    CodeReader code_reader_of(const TrackedProcess& process, const perf::Sample& sample) const;
    std::optional<RecoveredAccess> access_of(TrackedProcess& process, const perf::Sample& sample,
                                             const SampleMeaning& meaning);
    // Sets the access's region, and yields the mapping that it lay in.
    const MappingTracker::Entry* place(Access& access) const;
    void queue(const Access& access, ThreadId tid);
    void add_fault(Access& fault, const perf::Sample& sample, bool whole_chain, Digest chain,
                   Quality& quality);

    Parts parts_;
    sym::Architecture architecture_;
    AddressRecovery recovery_;
    double fleeting_seconds_ = 0;
};

}  // namespace numatop
