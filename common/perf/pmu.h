#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::perf {

// The part of an attr that says which event is meant.
struct EventCode {
    uint32_t type = PERF_TYPE_RAW;
    uint64_t config = 0, config1 = 0, config2 = 0;
    std::vector<CpuId> cpus;  // where to open it; empty for every CPU

    // Of an event that only counts.
    perf_event_attr attr() const;
};

// A performance monitoring unit, as sysfs describes it.
class Pmu {
public:
    static std::optional<Pmu> find(const os::Root& root, std::string_view name);
    // Those named `prefix` N.
    static std::vector<Pmu> find_numbered(const os::Root& root, std::string_view prefix);
    // "cpu", or one for each kind of core.
    static std::vector<Pmu> find_cores(const os::Root& root);

    uint32_t type() const { return type_; }
    const std::vector<CpuId>& cpus() const { return cpus_; }

    bool has_event(std::string_view alias) const;
    bool has_format(std::string_view field) const;
    std::optional<int64_t> capability(std::string_view name) const;
    std::optional<double> bytes_per_count(std::string_view alias) const;

    // Terms as perf takes them: "mem-loads,ldlat=30". A later term replaces an earlier one.
    Result<EventCode> encode(std::string_view terms) const;

private:
    Pmu(os::Root directory, std::string_view name, uint32_t type);
    Status set_field(std::string_view field, uint64_t value, EventCode& code) const;

    os::Root directory_;
    std::string name_;
    uint32_t type_;
    std::vector<CpuId> cpus_;
};

}  // namespace numatop::perf
