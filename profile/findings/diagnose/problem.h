#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "profile/findings/diagnose/flows.h"

// What is wrong, as data that points into the snapshot. It has no words and no remedy yet.
namespace numatop::findings {

// The thread that placed most of some memory, on its own node.
struct Placer {
    const FirstTouch* touch = nullptr;  // its largest
    double share = 0;                   // of the first touches seen
};

// Remote accesses with one cause, by one process, one cgroup, or the users of one shared object.
struct Misplacement {
    bool is_shared_object = false;
    std::optional<Placer> placer;  // of the region that most of the flows go to
    Share share;                   // of those processes' accesses that left the caches
};

struct LineWrite {
    const Process* process = nullptr;
    const SharedLine* line = nullptr;
    const SharedLine::Writer* writer = nullptr;
    double seconds = 0;

    const Region* region() const {
        return line->region == kNoRegion ? nullptr : &(*process)[line->region];
    }
};

// A rarer write, such as a reset of every thread's counter, does not cause the contention.
constexpr double kLeastShareOfWrites = 0.05;

struct ContendedLine {
    std::vector<LineWrite> writes;  // longest first
    std::vector<NodeId> nodes;
    std::optional<NodeId> sole_writer;  // where the other nodes only read
    uint64_t samples = 0;
    // As in SharedLine::Writer: where threads on different nodes write the same bytes, and where
    // they do not. Both are 0 where that is unknown.
    uint64_t common_offsets = 0, own_offsets = 0;
};

// Of a process's CPU time or memory, the part on other sockets than its GPUs.
struct FarPart {
    std::vector<NodeId> nodes;
    double amount = 0, total = 0;

    double share() const { return total > 0 ? amount / total : 0; }
    bool is_most() const { return share() > 0.5; }
};

struct FarGpu {
    const gpu::Agent* agent = nullptr;
    FarPart threads, memory;
    bool ran_enough = false;  // else `threads` tells where it may run

    const FarPart& worst() const { return threads.is_most() ? threads : memory; }
};

struct KernelWork {
    const NodeState *full = nullptr, *roomy = nullptr;
    double pages = 0;  // and faults
};

struct Problem {
    FindingKind kind{};
    std::variant<Misplacement, ContendedLine, FarGpu, KernelWork> details;
    std::vector<const Process*> processes;  // worst first; none for the machine
    Flows flows;                            // the remote accesses that it causes
    double seconds = 0;                     // of CPU time affected
    double share_of_cpu_time = 0;           // of those processes
};

}  // namespace numatop::findings
