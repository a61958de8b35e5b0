#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/snapshot/enum_names.h"

namespace numatop::test {

// Builds one second of the timer source at 1 kHz, on nodes that are each a socket with 16 GiB.
// Threads, regions and samples go to the process, thread and region that were added last.
// References last until the next item of their kind is added.
class SnapshotBuilder {
public:
    struct Access {
        uint64_t samples = 1;
        int cpu_node = 0;
        int memory_node = 0;                        // -1 for none
        std::vector<std::string> chain = {"main"};  // innermost first
        std::optional<Outcome> outcome;             // else local or remote, by the two nodes
        uint32_t latency_cycles = 0;                // of each sample
        Mode mode = Mode::user;
    };

    explicit SnapshotBuilder(int node_count = 2, int cpus_per_node = 2);

    Process& process(int pid, const std::string& comm);  // with its main thread
    Thread& thread(int tid, const std::string& comm);
    Region& region(const std::string& name, uint64_t bytes = 64 << 20,
                   RegionKind kind = RegionKind::anonymous);

    // Also charges the thread and the process a millisecond of CPU time for each sample.
    Tally& access(const Access& access);
    Tally& counter(Event event, double count, int cpu_node = 0,
                   const std::vector<std::string>& chain = {"main"});

    // Functions are in the module /usr/bin/app, and have one frame each.
    StackId stack(const std::vector<std::string>& chain, StackEnd end = StackEnd::whole);
    Frame& frame(const std::string& function);

    Snapshot& snapshot() { return snapshot_; }

    // A copy, with each process's counts and the number of samples summed from the tallies.
    Snapshot build() const;

private:
    Tally& add_tally(int cpu_node, const std::vector<std::string>& chain);
    FrameId frame_id(const std::string& function);

    Snapshot snapshot_;
    std::map<std::string, FrameId> frames_;
    std::map<std::pair<std::vector<std::string>, StackEnd>, StackId> stacks_;
    uint64_t region_serial_ = 0;
    VirtualAddress next_address_{0x7f0000000000};
};

}  // namespace numatop::test
