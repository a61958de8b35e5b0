#pragma once

#include <linux/perf_event.h>

#include <memory>
#include <optional>
#include <span>

#include "common/base/ids.h"
#include "common/base/result.h"

// perf_event_open(2), and all that is done with its descriptors. Nothing else makes these calls,
// so a test can stand in for a machine that we do not have.
namespace numatop::perf {

// What an event watches: a CPU, and on it everything, one thread or one cgroup.
struct Target {
    CpuId cpu{};
    ThreadId thread{-1};
    int cgroup_fd = -1;
};

struct Reading {
    uint64_t count = 0;
    uint64_t enabled_ns = 0, running_ns = 0;
    uint64_t lost = 0;  // records that found the ring full; always 0 before Linux 6.0

    // What scales a count up for the time that other events had its counter. Nothing, if it never
    // ran.
    std::optional<double> multiplexing_since(const Reading& earlier) const {
        if (running_ns <= earlier.running_ns) return std::nullopt;
        return static_cast<double>(enabled_ns - earlier.enabled_ns) /
               static_cast<double>(running_ns - earlier.running_ns);
    }
};

// Every event is opened with this, so that it can be read as a Reading.
constexpr uint64_t kReadFormat = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

class OpenEvent {
public:
    virtual ~OpenEvent() = default;

    // Readable when its ring has filled to the watermark; hung up when its tasks are all gone.
    virtual int fd() const = 0;
    virtual Result<uint64_t> id() const = 0;
    virtual Result<Reading> read() const = 0;

    virtual Status enable() = 0;
    // The frequency, for an event that has one. Copies that children inherited do not change.
    virtual Status set_period(uint64_t period) = 0;

    // The control page and then `data_bytes`, a power of two of pages. They last as the event does.
    virtual Result<std::span<std::byte>> map_ring(size_t data_bytes) = 0;
    virtual Status write_to_ring_of(const OpenEvent& owner) = 0;
};

class Kernel {
public:
    virtual ~Kernel() = default;

    // An error has the errno as its code.
    virtual Result<std::unique_ptr<OpenEvent>> open(const perf_event_attr& attr, Target target,
                                                    const OpenEvent* group_leader) = 0;
};

Kernel& real_kernel();

}  // namespace numatop::perf
