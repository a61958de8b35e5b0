#pragma once

#include <vector>

#include "profile/engine/node_table.h"
#include "profile/engine/process_probe.h"
#include "profile/engine/tracked_process.h"

namespace numatop {

// Finds the node that a page had when it was sampled.
//
// The kernel can only say where a page is now. So an answer waits until the records have reached
// the moment that it was given, and counts only if nothing was mapped or faulted in at that address
// since the sample.
class PageFinder {
public:
    PageFinder(ProcessProbe* probe, const NodeTable& nodes) : probe_(probe), nodes_(nodes) {}

    // Sets the access's node or its doubt, now or in a later call. It must stay where it is.
    void find(Access& access, ThreadId tid, const MappedRegion* region);
    // With `is_first_touch`, gives the process's first touch at that address its node.
    void note_fault(TrackedProcess& process, const perf::Sample& fault, bool is_first_touch);

    // Call soon after each batch: buffers are freed, and processes exit.
    void look_up();

    // The records have reached `time`.
    void catch_up(TrackedProcess& process, Time time);
    void catch_up(Time time);

    // What has been or will be answered for its samples so far may not be their pages.
    void abandon(TrackedProcess& process, Doubt why);
    void abandon_all(Doubt why);
    // Records may be missing from now until then.
    void on_loss(Time until) {
        lost_until_ = until;
        abandon_all(Doubt::records_lost);
    }

    bool is_idle() const { return asking_.empty(); }
    bool is_refused() const { return is_refused_; }

private:
    void ask(TrackedProcess& process, const PageQuery& query);
    void conclude(TrackedProcess& process, const PageQuery& query, Doubt doubt);

    ProcessProbe* probe_;
    const NodeTable& nodes_;
    std::vector<TrackedProcess*> asking_;
    Time lost_until_{};
    bool is_refused_ = false;
};

}  // namespace numatop
