#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "common/base/hash.h"
#include "common/base/result.h"
#include "common/perf/record.h"
#include "profile/snapshot/machine.h"
#include "profile/snapshot/measurement.h"
#include "sym/unwinder.h"

namespace numatop {

// What the engine makes of a sample.
enum class SampleRole : uint8_t {
    timer,    // CPU time, and an access whose address is recovered from the registers
    clock,    // CPU time and wait, beside a hardware source
    memory,   // an access as PEBS, IBS or POWER describe it
    generic,  // the main event of a file that has none of the above; it may have an address
    cycles,
    instructions,
    local_dram,
    remote_dram,
    page_fault,  // taken before the fault is served, with the size of the page found there
    ignored,     // counted as read, and no more
};

// What a source knows of a sample beyond its bytes.
struct SampleMeaning {
    SampleRole role = SampleRole::ignored;
    // What the sample stands for: seconds for timer and clock, events for counters and faults,
    // the unit of the basis for memory and generic.
    double weight = 1;
    perf::MemoryLevel level = perf::MemoryLevel::unknown;
    bool is_store = false;
    bool lacks_origin = false;     // so it is judged by its page, as a timer's access is
    NodeId memory_node = kNoNode;  // where a physical address tells it
    // Of the pid, the mode and a recorded chain that needs no unwinding; else 0.
    Digest chain;
    std::optional<SampleRole> counts_as;  // where a file's main event is a counter
};

// By thread, the address from which on its stack is of no use: 0 for all of it.
using StackLimits = absl::flat_hash_map<ThreadId, VirtualAddress>;

class RecordSink {
public:
    virtual ~RecordSink() = default;
    virtual void on_sample(const perf::Sample& sample, const SampleMeaning& meaning) = 0;
    // Any record but a sample.
    virtual void on_record(const perf::Record& record) = 0;
};

// Records in time order, from live rings or from a file. One thread uses it.
class RecordSource {
public:
    struct Progress {
        Time until{};  // every record up to this time has been delivered
        bool finished = false;
        std::optional<double> share_read;  // of a file whose size is known
    };

    virtual ~RecordSource() = default;

    // It may change as the run goes on: the rate adapts, and a silent source is replaced.
    virtual Measurement measurement() const = 0;
    virtual sym::Architecture architecture() const = 0;

    // Delivers the next batch, which may be empty. It waits at most a moment for records to come.
    virtual Result<Progress> deliver(RecordSink& sink) = 0;
};

}  // namespace numatop
