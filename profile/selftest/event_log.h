#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/perf/kernel.h"

namespace numatop {

// Passes each perf_event_open on, and notes what was asked and answered. One thread uses it.
class EventLog final : public perf::Kernel {
public:
    // Calls that differ only in their CPU, thread or period make one entry, with the first period.
    struct Entry {
        perf_event_attr attr{};
        bool follows_thread = false, has_leader = false;
        int error = 0;
        uint64_t calls = 1;
    };

    explicit EventLog(perf::Kernel& kernel) : kernel_(kernel) {}

    Result<std::unique_ptr<perf::OpenEvent>> open(const perf_event_attr& attr, perf::Target target,
                                                  const perf::OpenEvent* group_leader) override {
        auto event = kernel_.open(attr, target, group_leader);
        const Entry call{attr, raw(target.thread) >= 0, group_leader != nullptr,
                         event ? 0 : event.error().code};
        const auto earlier = std::ranges::find_if(entries_, [&](Entry entry) {
            entry.attr.sample_period = attr.sample_period;
            return std::memcmp(&entry.attr, &attr, sizeof attr) == 0 && entry.error == call.error &&
                   entry.follows_thread == call.follows_thread;
        });
        if (earlier == entries_.end()) {
            entries_.push_back(call);
        } else {
            ++earlier->calls;
        }
        return event;
    }

    const std::vector<Entry>& entries() const { return entries_; }

private:
    perf::Kernel& kernel_;
    std::vector<Entry> entries_;
};

}  // namespace numatop
