#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "common/os/topology.h"

namespace numatop {

// A child process that chases pointers through two arrays too large for the cache, and keeps its
// own account of that. The first array is local to its CPU. The second is on another node, where
// there is one. After the two it computes for a while, without touching memory.
class KnownWorkload {
public:
    struct Plan {
        CpuId cpu{};
        NodeId cpu_node{};
        std::array<NodeId, 2> nodes{};
        size_t array_bytes = 0;

        bool has_remote() const { return nodes[0] != nodes[1]; }
    };
    static constexpr std::array<uint64_t, 2> kLoadsPerRound = {30'000, 70'000};

    // Within the CPUs and nodes that this process may use.
    static Result<Plan> plan(const os::Topology& topology);

    // Returns once the arrays are filled. Call it before this process has other threads.
    static Result<std::unique_ptr<KnownWorkload>> start(const Plan& plan);
    ~KnownWorkload();

    ProcessId pid() const { return pid_; }
    AddressRange array(size_t index) const;

    // Its CPU time so far, in whole rounds.
    struct Times {
        std::array<Time, 2> chasing{};
        Time computing{};
        uint64_t rounds = 0;

        Times operator-(const Times& earlier) const;
        double total_seconds() const { return seconds(chasing[0] + chasing[1] + computing); }
    };
    Times times() const;

    // Moves the second array to the first one's node.
    Status bring_home(const Plan& plan) const;

private:
    // Shared with the child.
    struct Account {
        std::array<std::atomic<Time>, 3> phases;
        std::atomic<uint64_t> rounds;
    };

    KnownWorkload() = default;
    [[noreturn]] void work(const Plan& plan, int report_fd);

    ProcessId pid_{};
    Account* account_ = nullptr;
    std::span<std::byte> space_;
    std::array<std::span<std::byte>, 2> arrays_;
};

}  // namespace numatop
