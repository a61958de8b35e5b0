#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/wakeup.h"
#include "common/os/root.h"
#include "profile/collection.h"
#include "profile/source/record_source.h"
#include "profile/source/young_memory.h"
#include "profile/timer/address/address_recovery.h"

namespace numatop {

namespace perf {
class Kernel;
}

enum class SourceChoice : uint8_t { automatic, pebs, ibs, timer };
enum class Precision : uint8_t { low, normal, high };

struct SamplingOptions {
    os::Root root;
    // With neither, the whole machine. Records of other processes may arrive all the same: the
    // engine, which follows forks, drops them.
    std::vector<ProcessId> pids;
    std::string cgroup;  // as the user typed it

    SourceChoice source = SourceChoice::automatic;
    Precision precision = Precision::normal;
    std::optional<double> fixed_rate_hz;  // else the rate adapts to the cost budget
    Collection collection;
};

// This machine's events. A thread of its own drains the rings.
class LiveSource : public RecordSource {
public:
    // Raised when records should be delivered soon: at most a quarter of a second after the oldest
    // sample, and sooner if they pile up. An idle machine does not raise it.
    virtual const Wakeup& ready() const = 0;

    // Makes the next deliver() include every record up to now.
    virtual void flush() = 0;

    // Of the last batch. The more there is of it, the sooner samples are delivered.
    virtual void note_young_memory(const YoungMemory& young) = 0;

    // Whether samples carry their stacks from now on.
    virtual void collect_chains(bool wanted) = 0;

    // Events on whole CPUs copy every process's stack, and above a thread's outermost frame lie
    // kilobytes more. Until the next call, what is of no use stays in the rings.
    virtual void limit_stacks(StackLimits limits) = 0;

    // Whether the records cover every process, so that the engine need not scan /proc for them.
    virtual bool sees_every_process() const = 0;

    // Whether it is in the cgroup that was asked for, or in one below.
    virtual bool is_in_cgroup(ProcessId pid) = 0;

    // Nothing where this CPU's interrupts do not tell waiting from computing.
    virtual std::optional<Skid> skid() const = 0;

    // kNoNode where it is not known.
    virtual NodeId node_of_kernel_address(VirtualAddress address) const = 0;

    // Since the last call.
    virtual std::vector<Traffic> take_traffic() = 0;
};

// Where sampling is not permitted, this still succeeds unless a source was asked for by name: the
// measurement is then Source::none, with a notice of the cause and the remedy.
Result<std::unique_ptr<LiveSource>> open_live_source(const SamplingOptions& options,
                                                     const os::Topology& topology,
                                                     perf::Kernel& kernel);

}  // namespace numatop
