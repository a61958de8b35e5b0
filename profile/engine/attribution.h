#pragma once

#include "profile/engine/access_queue.h"
#include "profile/engine/chain_reader.h"
#include "profile/engine/process_table.h"
#include "profile/timer/address/address_recovery.h"

namespace numatop {

// Charges a sample to its thread, stack and region.
class Attribution {
public:
    Attribution(ProcessTable& processes, ChainReader& chains, AccessQueue& accesses,
                sym::Architecture architecture)
        : processes_(processes),
          chains_(chains),
          accesses_(accesses),
          architecture_(architecture),
          recovery_(architecture) {}

    void add(TrackedProcess& process, const perf::Sample& sample, const SampleMeaning& meaning,
             bool whole_chain, Quality& quality);

private:
    ThreadIndex charge_thread(TrackedProcess& process, const perf::Sample& sample,
                              const SampleMeaning& meaning, NodeId cpu_node);
    std::optional<RecoveredAccess> access_of(TrackedProcess& process, const perf::Sample& sample,
                                             const SampleMeaning& meaning);
    // Sets the access's region, and describes it for the cache model.
    static MemoryUse place(AccessQueue::Access& access);

    ProcessTable& processes_;
    ChainReader& chains_;
    AccessQueue& accesses_;
    sym::Architecture architecture_;
    AddressRecovery recovery_;
};

}  // namespace numatop
