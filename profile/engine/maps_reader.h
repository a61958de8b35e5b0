#pragma once

#include <vector>

#include "profile/engine/process_table.h"

namespace numatop {

// Decides when a process's mappings are read again, and checks its samples against them.
class MapsReader {
public:
    MapsReader(ProcessProbe* probe, ProcessTable& processes)
        : probe_(probe), processes_(processes) {}

    enum class Need : uint8_t {
        routine,  // to confirm an interval's samples
        urgent,
        certain,  // whatever it costs
    };
    // The reading takes effect with apply(), once the records have reached it.
    void read(TrackedProcess& process, Need need);

    // For the end of an interval: has its samples confirmed by a reading or, if that would cost too
    // much, by a look at each file that they lay in.
    void confirm(TrackedProcess& process);

    // Has the next reading check this access, and asks for one soon if that may matter.
    void watch(Access& access, const MappingTracker::Entry* entry);
    void apply(TrackedProcess& process);

    // The processes whose readings are waiting.
    std::vector<ProcessKey>& waiting() { return waiting_; }
    bool is_idle() const { return waiting_.empty(); }

private:
    ProcessProbe* probe_;
    ProcessTable& processes_;
    std::vector<ProcessKey> waiting_;
    Time paid_until_{};  // readings have used up their share of the time before this
};

// Call before an access is tallied: drops a region that cannot be believed.
void drop_unproven_region(Access& access);

}  // namespace numatop
