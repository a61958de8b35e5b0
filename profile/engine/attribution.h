#pragma once

#include "profile/engine/access_queue.h"
#include "profile/engine/chain_reader.h"
#include "profile/engine/kernel_regions.h"
#include "profile/engine/maps_reader.h"
#include "profile/engine/object_finder.h"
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
        ObjectFinder& objects;
    };

    // What a live source has found out about this machine. It is empty for a file.
    struct Calibration {
        std::optional<Skid> skid;  // without it, wait is not measured
        std::function<NodeId(VirtualAddress)> node_of_kernel_address;
    };

    Attribution(Parts parts, sym::Architecture architecture, const Calibration& calibration)
        : parts_(parts),
          architecture_(architecture),
          calibration_(calibration),
          recovery_(architecture, calibration.skid.value_or(Skid::next_instruction),
                    parts.nodes.units().line_bytes) {}

    void add(TrackedProcess& process, const perf::Sample& sample, const SampleMeaning& meaning,
             bool whole_chain, Quality& quality);

    // The CPU time, since the last call, of samples whose data may be gone before a batch is read.
    double take_fleeting_seconds() { return std::exchange(fleeting_seconds_, 0); }

private:
    ThreadIndex charge_thread(TrackedProcess& process, const perf::Sample& sample,
                              const SampleMeaning& meaning, NodeId cpu_node);
    CodeReader code_reader_of(const TrackedProcess& process, const perf::Sample& sample) const;
    RecoveredAccess access_of(TrackedProcess& process, const perf::Sample& sample,
                              const SampleMeaning& meaning);
    // Sets the access's region, and yields the mapping that it lay in.
    const MappingTracker::Entry* place(Access& access) const;
    void queue(const Access& access, Operand operand, const perf::Sample& sample,
               const RecoveredAccess& found);
    void place_in_array(Access& access, const perf::Sample& sample, VirtualAddress array);
    void place_in_kernel(Access& access, const perf::Sample& sample, const RecoveredAccess& found);
    void add_fault(Access& fault, const perf::Sample& sample, bool whole_chain, Digest chain,
                   Quality& quality);

    Parts parts_;
    sym::Architecture architecture_;
    Calibration calibration_;
    AddressRecovery recovery_;
    KernelRegions kernel_regions_;
    double fleeting_seconds_ = 0;
};

}  // namespace numatop
