#pragma once

#include "profile/engine/access_queue.h"
#include "profile/engine/chain_reader.h"
#include "profile/engine/kernel_regions.h"
#include "profile/engine/maps_reader.h"
#include "profile/engine/object_finder.h"
#include "profile/engine/page_finder.h"
#include "profile/source/young_memory.h"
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

    void leave_code_undecoded() { decodes_ = false; }

    // Since the last call.
    YoungMemory take_young_memory() { return std::exchange(young_, {}); }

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
    YoungMemory young_;
    bool decodes_ = true;
};

}  // namespace numatop
