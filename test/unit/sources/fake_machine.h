#pragma once

#include <list>

#include "common/os/root.h"
#include "common/perf/kernel.h"
#include "profile/timer/address/address_recovery.h"
#include "test/support/scratch.h"
#include "test/unit/sources/fake_cpus.h"

namespace numatop::test {

// The sysfs and the perf_event_open of a machine with two sockets, each one node. It refuses what
// the kernel's drivers refuse, and writes records into rings as the kernel lays them out.
class FakeMachine final : public perf::Kernel {
public:
    // No real process has this id.
    static constexpr int32_t kPid = 5'000'000;
    static constexpr uint64_t kCode = 0x400000, kArrays[2] = {0x10000000, 0x20000000};
    static constexpr uint64_t kPeriod = 1000, kTransfers = 9000;

    // Each piece of code has its own frame.
    static constexpr uint64_t stack_pointer_at(uint64_t pc) { return 0x7ffff000 - (pc - kCode); }

    struct Access {
        uint64_t source = 0, latency = 0;
        int node = 0;
        bool is_described = true;
        bool is_copy = false;
        std::optional<uint64_t> offset;  // in its node's array; else each is on another line
        int thread = 0;
    };

    explicit FakeMachine(FakeCpu cpu, int cpu_count = 4);

    os::Root root() const { return os::Root(scratch_.path()); }
    const Scratch& files() const { return scratch_; }

    Result<std::unique_ptr<perf::OpenEvent>> open(const perf_event_attr& attr, perf::Target target,
                                                  const perf::OpenEvent* group_leader) override;

    // A process forks, calls exec and maps its code and an array on each node.
    void start_process();

    // On `cpu`, which must be of node 0: 10 loads from L3, 10 from local DRAM at 200 cycles and 30
    // from remote DRAM at 400. Counters give 4 cycle, 2 instruction, 1 local and 3 remote samples,
    // and run half the time. Timers give 10, and each counter that sees traffic kTransfers.
    void run_process(CpuId cpu);

    // The kernel copies a file for the process, into a buffer that stays in cache. Timers give 100
    // samples, each in a page of the file on node 1. The hardware sees 10 such loads at 400 cycles,
    // and 10 at 200 from node 0.
    void run_read(CpuId cpu);

    // The access event of `cpu` samples each of these once.
    void run_accesses(CpuId cpu, const std::vector<Access>& accesses);

    // For some milliseconds, of which each has a tick. The timers and the counter of remote reads
    // take their samples when their periods are over, as on x86.
    void run_remote_reads(CpuId cpu, int milliseconds, uint64_t reads_in_each);

    // Whether any event keeps the tick of isolated CPUs going, and whether one samples this CPU.
    bool needs_ticks() const;
    bool interrupts(CpuId cpu) const;

    // Ends the CPU's events, as going offline does.
    void bounce_cpu(CpuId cpu);

    size_t open_events() const { return events_.size(); }
    size_t locked_bytes() const;

    int paranoid = -1;
    int denial = 0;  // an errno for every call
    size_t lockable_bytes = SIZE_MAX;
    bool pmu_interrupts = true;
    bool describes_accesses = true;
    bool misses_caches = true;
    bool is_locked_down = false;
    std::optional<Skid> skid = Skid::next_instruction;  // nothing for an emulator

private:
    class Event;

    const FakePmu* pmu_of(const perf_event_attr& attr) const;
    bool is_access_event(const perf_event_attr& attr) const;
    int refusal(const perf_event_attr& attr, perf::Target target, const Event* leader) const;
    int driver_refusal(const perf_event_attr& attr, perf::Target target, const Event* leader) const;
    // POWER names the counter in the event's code.
    bool has_rival_for_counter(const Event& event) const;
    std::vector<Access> samples_of(const perf_event_attr& attr) const;

    FakeCpu cpu_;
    Scratch scratch_;
    std::list<Event*> events_;
    uint64_t last_id_ = 0;
};

}  // namespace numatop::test
