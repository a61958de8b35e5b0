#pragma once

#include <map>

#include "common/os/cpu_model.h"
#include "common/os/topology.h"
#include "common/perf/hardware_events.h"
#include "profile/source/live/event_spec.h"

namespace numatop::live {

// What this machine and this user can sample. Each event in it has been opened once, and each
// error says why not.
struct Survey {
    os::CpuModel cpu;
    std::vector<CpuId> isolated_cpus;  // nohz_full
    Result<Permission> permission;
    std::map<Source, Result<EventSpecs>> access;  // timer, pebs, ibs and power
    Source native = Source::none;                 // the one of them that this CPU's vendor makes
    Result<EventSpecs> first_touch;
    Status kernel_registers;  // lockdown refuses them
    std::map<Event, Result<EventSpecs>> counters;
    std::vector<perf::TrafficCounter> traffic;  // not yet tried
};

// With no kernel, as for another machine's sysfs, nothing is opened and all is taken as permitted.
Survey take_survey(const os::Root& root, const std::vector<CpuId>& cpus, perf::Kernel* kernel);

// With a period that any event takes.
perf_event_attr attr_to_try(const EventSpec& spec);

// For a survey without counters of memory traffic: what may bring them, if anything.
std::optional<Error> traffic_remedy(const Survey& survey, const os::Topology& topology);

// What even the best source misses here.
std::vector<Notice> limits_of(const os::Root& root, const Survey& survey);

std::vector<CpuId> cpus_of(const os::Topology& topology);

}  // namespace numatop::live
